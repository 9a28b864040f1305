// Usage: node in_node.js MODELS < job.json > results.json

import { json } from "node:stream/consumers";

import * as transformers from "@huggingface/transformers";

import { answerAll } from "./answer.js";

// The library logs to the standard output, which is for the results.
console.log = console.info = console.error;
process.stdout.write(JSON.stringify(await answerAll(transformers, await json(process.stdin), "cpu", process.argv[2])));
