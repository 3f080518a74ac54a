// nd-validate as its users run it, on libraries that are broken on purpose.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace {

struct Finished {
  int status = 0;
  std::string output;
};

Finished validate(const std::string& arguments, const std::string& fault = "none") {
  const std::string command = "FAULT=" + fault + " '" ND_VALIDATE "' " + arguments + " 2>&1";
  FILE* const pipe = popen(command.c_str(), "r");
  Finished finished;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;)
    finished.output += static_cast<char>(letter);
  const int status = pclose(pipe);
  finished.status = WEXITSTATUS(status);
  return finished;
}

testing::AssertionResult ends(const Finished& finished, int status, const std::string& words) {
  if (finished.status == status && finished.output.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << finished.status << ":\n" << finished.output;
}

const std::string on_stub = "--blas '" FAULTY_BLAS "' --filter '*/matmul,*/gemm'";
const std::string on_plugin = "--plugin '" FAULTY_PLUGIN "' --filter plugin/";

TEST(Program, WritesTheReportToAFileToo) {
  const std::string path = testing::TempDir() + "nd-validate-" + std::to_string(getpid());
  const Finished finished = validate("--filter reshape --report '" + path + "'");
  EXPECT_TRUE(ends(finished, 0, "ok   copies/reshape"));
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  EXPECT_EQ(text.str(), finished.output);
  std::remove(path.c_str());
  EXPECT_TRUE(ends(validate("--filter reshape --report '" + path + "/x'"), 1, "cannot write"));
}

TEST(Program, FailsIfAFilterRunsNothing) {
  EXPECT_TRUE(ends(validate("--filter reshape,rehsape"), 1, "no row matches 'rehsape'"));
}

TEST(Program, PassesARightBlasAndNamesItsFile) {
  EXPECT_TRUE(ends(validate(on_stub), 0, "faulty_blas"));
}

TEST(Program, FailsOnABlasThatIsMissing) {
  EXPECT_TRUE(ends(validate("--blas '" FAULTY_BLAS ".absent'"), 1, ".absent"));
}

TEST(Program, CatchesABlasThatComputesOrWritesWrongly) {
  EXPECT_TRUE(ends(validate(on_stub, "drops_a_term"), 1, "is off by more than"));
  EXPECT_TRUE(ends(validate(on_stub, "overruns"), 1, "wrote outside"));
  EXPECT_TRUE(ends(validate(on_stub, "changes_an_input"), 1, "FAIL"));
}

TEST(Program, CatchesABlasThatNeverReturns) {
  EXPECT_TRUE(ends(validate(on_stub, "exits"), 1, "exited early, with status 0"));
  EXPECT_TRUE(ends(validate(on_stub, "vanishes"), 1, "exited early, with status 0"));
  EXPECT_TRUE(ends(validate(on_stub, "crashes"), 1, "crashed"));
  EXPECT_TRUE(ends(validate(on_stub + " --timeout 1", "hangs"), 1, "hung for 1 s"));
}

TEST(Program, TheRepeatLineGivesTheSameFailure) {
  const std::string output = validate(on_stub + " --seed 9", "drops_a_term").output;
  const std::string prefix = "repeat: nd-validate";
  const std::size_t line = output.find(prefix);
  ASSERT_NE(line, std::string::npos);
  const std::size_t start = output.find('\n', output.find("FAIL"));
  const std::string arguments =
      output.substr(line, output.find('\n', line) - line).substr(prefix.size());
  EXPECT_TRUE(ends(validate(arguments, "drops_a_term"), 1, output.substr(start, line - start)));
}

TEST(Program, CertifiesARightPlugin) {
  EXPECT_TRUE(ends(validate(on_plugin + "right"), 0, "1 rows ran, 0 failed"));
}

TEST(Program, CatchesAPluginThatBreaksTheRules) {
  EXPECT_TRUE(ends(validate(on_plugin + "overruns"), 1, "stays inside its buffers"));
  EXPECT_TRUE(ends(validate(on_plugin + "writes_parameters"), 1, "leaves the parameters alone"));
  EXPECT_TRUE(ends(validate(on_plugin + "forgets_f64"), 1, "f32 and f64 give the same steps"));
  EXPECT_TRUE(ends(validate(on_plugin + "hides_state"), 1, "parameters is off by more than"));
}

}  // namespace
