#include "trainer/program/program.h"

namespace nd::test {
namespace {

class Ranks : public Program {
 protected:
  void SetUp() override {
    if (std::string(ND_MPIEXEC).empty()) GTEST_SKIP() << "nd-train was built without MPI";
  }

  // Open MPI is kept to shared memory and the loopback interface.
  Outcome launch(const std::string& programs) const {
    return shell(
        "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
        "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo "
        "OMPI_MCA_mpi_yield_when_idle=1; '" ND_MPIEXEC "' --oversubscribe --bind-to none " +
        programs);
  }
  Outcome train_on(int ranks, const std::string& arguments) const {
    return launch(fmt::format("-n {} \"$TRAIN\" train a.toml {}", ranks, arguments));
  }
};

// 61 examples in batches of 10 give uneven shares, and a last batch that leaves ranks with none.
TEST_F(Ranks, UnevenSharesGiveTheResultOfOneProcess) {
  ASSERT_TRUE(train("model.precision=f64").succeeded());
  for (const int ranks : {2, 3}) {
    const std::string folder = std::to_string(ranks);
    ASSERT_TRUE(
        train_on(ranks, "model.precision=f64 output.dir=" + folder).says("ranks " + folder));
    EXPECT_TRUE(same_weights("run", folder, 1e-10));
  }
}

TEST_F(Ranks, MasksGiveTheResultOfOneProcess) {
  file("lines.txt", "a\nabcabcabc\nbb\nccab\nabcbbcabcabca\nc\nba\n");
  file("a.toml",
       config("[{ type = 'embedding', outputs = 4 }, { type = 'lstm', outputs = 4 }, 'dense']",
              "file = 'lines.txt'"));
  ASSERT_TRUE(train("train.batch_size=4").succeeded());
  ASSERT_TRUE(train_on(3, "train.batch_size=4 output.dir=three").succeeded());
  EXPECT_TRUE(same_weights("run", "three", 1e-4));
}

TEST_F(Ranks, ResumeBitForBit) {
  file("a.toml", config("[{ type = 'dense', outputs = 8 }, 'batch_norm', { type = 'dropout', rate "
                        "= 0.2 }, 'dense']"));
  ASSERT_TRUE(train_on(2, "output.dir=whole").succeeded());
  ASSERT_TRUE(train_on(2, "output.dir=parts train.epochs=1").succeeded());
  ASSERT_TRUE(train_on(2, "output.dir=parts --resume").says(" 0 batches\nepoch 2/3  train_loss"));
  EXPECT_TRUE(same_weights("whole", "parts"));
  EXPECT_TRUE(run("train a.toml output.dir=parts --resume").says("ranks changed from 2 to 1"));
}

TEST_F(Ranks, MustHaveTheSameData) {
  std::string edited = content("spots.csv");
  edited[edited.rfind('.') + 1] ^= 1;  // one digit
  file("other.csv", edited);
  const Outcome outcome =
      launch("-n 1 \"$TRAIN\" train a.toml : -n 1 \"$TRAIN\" train a.toml data.file=other.csv");
  EXPECT_NE(outcome.errors.find("rank 1 disagrees"), std::string::npos) << outcome.errors;
}

TEST_F(Ranks, AFailureOnOneEndsAll) {
  const Outcome outcome =
      launch("-n 1 \"$TRAIN\" train a.toml : -n 1 \"$TRAIN\" train a.toml data.file=absent.csv");
  EXPECT_NE(outcome.status, 0);
  EXPECT_NE(outcome.errors.find("absent.csv"), std::string::npos) << outcome.errors;
}

}  // namespace
}  // namespace nd::test
