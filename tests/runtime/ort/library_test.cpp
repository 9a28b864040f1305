#include "runtime/ort/library.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <future>

#include "base/json/json_file.h"
#include "helpers/files.h"
#include "helpers/matchers.h"
#include "helpers/mock_server.h"
#include "helpers/models.h"

namespace onnxquant {
namespace {

// From now on, the kernel kills this thread's children if they open a network socket.
void forbid_sockets() {
  std::array<sock_filter, 7> rules{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 4),
       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET, 1, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  // NOLINTBEGIN(cppcoreguidelines-pro-type-vararg)
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
  // NOLINTEND(cppcoreguidelines-pro-type-vararg)
}

class Runtime : public testing::Test {
 protected:
  Runtime() { folder.save("m.onnx", perceptron()); }

  Folder folder;
};

TEST_F(Runtime, OpensNoSocketAndKeepsNoRecord) {
  const MockServer hub([](const std::string&, const std::string&) { return MockServer::Reply{404}; });
  std::async(std::launch::async, [&] {
    forbid_sockets();
    const std::string before = "unset ORT_DISABLE_TELEMETRY CI XDG_CACHE_HOME; export HOME=$PWD";
    EXPECT_EQ(folder.quantize("-m m.onnx", before).status, 0);
    EXPECT_THAT(folder.files(), ElementsAre("m.onnx", "m_qdq.onnx"));
    // A run that does need the network shows that the kernel's filter works.
    EXPECT_GT(folder.quantize("-m hf:a/b", before + " HF_ENDPOINT=" + hub.url()).status, 128);
  }).get();
}

TEST_F(Runtime, IsNotLoadedByCommandsThatRunNoModel) {
  const std::string missing = "export QUANTIZE_RUNTIME=nowhere";
  EXPECT_EQ(folder.quantize("print m.onnx", missing).status, 0);
  EXPECT_EQ(folder.quantize("select -m m.onnx --outputs r1", missing).status, 0);
  const auto finished = folder.quantize("-m m.onnx", missing);
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("$QUANTIZE_RUNTIME: 'nowhere' does not exist"));
}

TEST_F(Runtime, IsFoundInAPythonEnvironment) {
  const std::string library = "my [env]/lib/python3.12/site-packages/onnxruntime/capi/libonnxruntime.so.1.0";
  folder.write(library, "");
  folder.write("my [env]/bin/python3", "");
  for (const char* path : {"my [env]", "my [env]/bin/python3", "my [env]/lib/python3.12/site-packages"})
    EXPECT_EQ(find_runtime_library(folder / path), std::filesystem::canonical(folder / library));
  EXPECT_THAT(error_of([&] { find_runtime_library(folder / "my [env]/bin"); }),
              rejects_with("has no libonnxruntime.so"));
}

TEST_F(Runtime, WhatCannotWorkIsAWrongCall) {
  for (const auto& [flags, message] : std::map<std::string, std::string>{
           {"--runtime m.onnx", "is no ONNX Runtime"},
           {"--verify-provider qnn", "onnxruntime-qnn"},
           {"--verify-provider qnn --provider-library m.onnx", "cannot start QNNExecutionProvider"},
           {"--verify-provider qnn --provider-option fast", "KEY=VALUE"},
           {"--verify-provider qnn --no-verify", "--no-verify"},
           {"--provider-option a=b", "Add --verify-provider"},
           {"--provider qnn", "use --verify-provider"}}) {
    const auto finished = folder.quantize("-m m.onnx " + flags);
    EXPECT_EQ(finished.status, 2) << flags;
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
}

TEST_F(Runtime, AFlagOverridesTheProviderOfAConfig) {
  folder.write("c.json", R"({"quant": {"verify_provider": "qnn", "provider_option": ["htp_arch=75"]}})");
  EXPECT_EQ(folder.quantize("-m m.onnx -c c.json").status, 2);
  EXPECT_EQ(folder.quantize("-m m.onnx -c c.json --verify-provider cpu").status, 0);
  EXPECT_EQ(folder.quantize("-m m.onnx -c c.json --no-verify").status, 0);
}

TEST_F(Runtime, TheReportNamesIt) {
  ASSERT_EQ(folder.quantize("-m m.onnx --report r.json").status, 0);
  EXPECT_EQ(read_json(folder / "r.json")["runtime"],
            Json({{"version", runtime_version()}, {"provider", "cpu"}, {"fallback_nodes", Json::array()}}));
}

TEST_F(Runtime, TakesAnInitializerThatNothingReads) {
  folder.save("m.onnx", parse_model("g (float[1,16] x) => (float[1,4] y) { y = MatMul(x, w) }",
                                    {{"w", {16, 4}}, {"unused", {64, 64}}}));
  const auto finished = folder.quantize("-m m.onnx");
  EXPECT_EQ(finished.status, 0) << finished.err;
}

}  // namespace
}  // namespace onnxquant
