// What an application does with a model. Node.js and the browser both run this file.

const tasks = {
  // Gives the mean of each text's token vectors.
  async embed({ pipeline }, model, options, { texts }) {
    const embed = await pipeline("feature-extraction", model, options);
    const vectors = (await embed(texts, { pooling: "mean" })).tolist();
    await embed.dispose();
    return vectors;
  },

  // Gives the text of each recording, which is a list of samples at 16 kHz.
  async transcribe({ pipeline }, model, options, { recordings }) {
    const transcribe = await pipeline("automatic-speech-recognition", model, options);
    const texts = [];
    for (const samples of recordings) {
      texts.push((await transcribe(Float32Array.from(samples), { language: "en", max_new_tokens: 64 })).text);
    }
    await transcribe.dispose();
    return texts;
  },

  // Gives each text's greedy continuation, for which the cache is used, and the likeliest token after each of its own.
  async generate({ pipeline }, model, options, { texts, new_tokens }) {
    const generate = await pipeline("text-generation", model, options);
    const answers = [];
    for (const text of texts) {
      const settings = { max_new_tokens: new_tokens, do_sample: false, return_full_text: false };
      const [{ generated_text }] = await generate(text, settings);
      const { logits } = await generate.model(generate.tokenizer(text));
      const likeliest = logits.to("float32").tolist()[0].map(positionOfLargest);
      answers.push({ continuation: generated_text, likeliest });
    }
    await generate.dispose();
    return answers;
  },
};

function positionOfLargest(values) {
  return values.reduce((best, value, at) => (value > values[best] ? at : best), 0);
}

// Returns the answers of each of the job's forms, or its error. Nothing is downloaded.
export async function answerAll(transformers, job, device, root) {
  Object.assign(transformers.env, {
    allowLocalModels: true,
    allowRemoteModels: false,
    localModelPath: root,
    useBrowserCache: false,
    useFSCache: false,
  });
  const results = [];
  for (const { model, ...options } of job.forms) {
    try {
      results.push({ answers: await tasks[job.task](transformers, model, { ...options, device }, job) });
    } catch (error) {
      results.push({ error: String(error) });
    }
  }
  return results;
}
