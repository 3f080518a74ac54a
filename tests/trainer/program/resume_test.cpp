#include <algorithm>

#include "trainer/program/program.h"

namespace nd::test {
namespace {

class Resume : public Program {
 protected:
  // Every kind of state: weights, running statistics, moments, a schedule and dropout's draws.
  Resume() {
    file("a.toml", config("[{ type = 'dense', outputs = 8 }, 'batch_norm', { type = 'dropout', "
                          "rate = 0.2 }, 'dense']") +
                       "[train.updater]\nname = 'adam'\n"
                       "l2 = { name = 'exponential', initial = 0.01, gamma = 0.99 }\n");
  }

  // It cannot end before it is stopped.
  static std::string endless(const std::string& more = "") {
    return "train a.toml --resume output.dir=broken train.epochs=1000000000 " + more;
  }

  void expect_as_if_unbroken(const std::string& more = "") {
    const auto epochs =
        2 + load_all(path("broken/checkpoint.safetensors")).at("run.epoch").item<int>();
    const std::string arguments = fmt::format("{} train.epochs={}", more, epochs);
    ASSERT_TRUE(run(endless(arguments)).says("resuming"));
    ASSERT_TRUE(train(arguments).succeeded());
    EXPECT_EQ(content("broken/model.safetensors"), content("run/model.safetensors"));
    EXPECT_EQ(content("broken/curves.svg"), content("run/curves.svg"));
    EXPECT_EQ(std::ranges::count(content("broken/metrics.jsonl"), '\n'), epochs);
  }
};

TEST_F(Resume, AfterSignals) {
  for (const int signal : {SIGINT, SIGTERM}) {
    start(endless("train.batch_size=2"), "train_loss");
    EXPECT_EQ(stop(signal).status, 128 + signal);
  }
  expect_as_if_unbroken("train.batch_size=2");
}

TEST_F(Resume, AfterKillsAtAnyMoment) {
  // With a checkpoint after each batch, most kills fall in the middle of writing one.
  for (const char* words : {"", "examples", "train_loss", "train_loss", "resuming", "train_loss"}) {
    start(endless("output.checkpoint_seconds=0"), words);
    ::usleep(1500);
    EXPECT_EQ(stop(SIGKILL).status, -SIGKILL);
  }
  expect_as_if_unbroken();
}

TEST_F(Resume, RemakesResultsFromTheLastCheckpoint) {
  ASSERT_TRUE(train("", "broken").succeeded());
  const std::string model = content("broken/model.safetensors");
  std::filesystem::remove(path("broken/model.safetensors"));
  ASSERT_TRUE(run(endless("train.epochs=3")).succeeded());
  EXPECT_EQ(content("broken/model.safetensors"), model);
}

TEST_F(Resume, AFolderIsNotOverwritten) {
  start(endless(), "train_loss");
  EXPECT_TRUE(run(endless("train.epochs=1")).refused("another process is training into 'broken'"));
  stop(SIGTERM);
  EXPECT_TRUE(run("train a.toml output.dir=broken").refused("holds a run"));
  std::filesystem::remove(path("broken/checkpoint.safetensors"));
  EXPECT_TRUE(run(endless("train.epochs=1")).refused("no checkpoint"));
}

TEST_F(Resume, ChangesAreReportedOrRefused) {
  ASSERT_TRUE(train("train.threads=1", "broken").succeeded());
  EXPECT_TRUE(run(endless("train.epochs=4 train.threads=2")).says("threads changed from 1 to 2"));
  EXPECT_TRUE(
      run(endless("train.epochs=5 model.activation=tanh")).refused("model.activation differs"));
  EXPECT_TRUE(run(endless("train.epochs=5 train.updater.name=sgd")).refused("not of sgd"));
  EXPECT_TRUE(run(endless("train.epochs=5 data.holdout=0.5")).refused("from 61 examples to 31"));

  const std::string whole = content("broken/checkpoint.safetensors");
  std::string flipped = whole;
  flipped[flipped.size() - 200] ^= 1;
  file("broken/checkpoint.safetensors", flipped);
  EXPECT_TRUE(run(endless("train.epochs=5")).refused("is damaged"));
  file("broken/checkpoint.safetensors", whole.substr(0, whole.size() / 2));
  EXPECT_TRUE(run(endless("train.epochs=5")).refused("checkpoint.safetensors"));
}

TEST_F(Resume, OtherValuesOrAnotherSplitAreRefused) {
  ASSERT_TRUE(train("data.holdout=0.2", "broken").succeeded());
  const std::string resume = endless("train.epochs=4 data.holdout=0.2"),
                    rows = content("spots.csv");
  EXPECT_TRUE(run(resume + " train.seed=1").refused("other rows would be held out"));
  std::string edited = rows;
  edited[edited.rfind('.') + 1] ^= 1;  // one digit
  file("spots.csv", edited);
  EXPECT_TRUE(run(resume).refused("changed in its values"));
  file("spots.csv", "# the same numbers\n" + rows);
  EXPECT_TRUE(run(resume).says("epoch 4/4"));
}

TEST_F(Resume, FailuresKeepTheLastGoodCheckpoint) {
  ASSERT_TRUE(train("", "broken").succeeded());
  const std::string good = content("broken/checkpoint.safetensors");
  EXPECT_TRUE(run(endless("train.epochs=9 train.learning_rate=1e38")).refused("finite"));
  EXPECT_EQ(content("broken/checkpoint.safetensors"), good);
  // A limit on file sizes stands in for a full disk.
  EXPECT_TRUE(
      shell("ulimit -f 2; \"$TRAIN\" " + endless("train.epochs=9")).refused("cannot write"));
  EXPECT_EQ(content("broken/checkpoint.safetensors"), good);
  expect_as_if_unbroken();
}

}  // namespace
}  // namespace nd::test
