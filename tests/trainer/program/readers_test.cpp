#include "trainer/program/program.h"

namespace nd::test {
namespace {

using Readers = Program;

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += with.size())
    text.replace(at, old.size(), with);
  return text;
}

TEST_F(Readers, PredictMatchesColumnsByNameAndKeepsTextAsText) {
  ASSERT_TRUE(train("train.epochs=10").succeeded());
  std::filesystem::rename(path("run/model.safetensors"), path("alone.safetensors"));
  file("new.csv", "note;y;x\nfirst;0,1;100\nsecond;1;104,1\nthird;0;108\n");
  const Outcome outcome = run("predict alone.safetensors new.csv");
  for (const char* line : {"line,prediction,score\n2,été,", "\n3,冬,", "\n4,'=fall,"})
    EXPECT_TRUE(outcome.says(line));
  ASSERT_TRUE(run("predict alone.safetensors new.csv -o scores.npy").succeeded());
  EXPECT_TRUE(holds(sum(load(path("scores.npy")), 1), {1, 1, 1}, 1e-6));
  EXPECT_TRUE(run("eval alone.safetensors spots.csv").says("\nété        0   21   0\n"));

  EXPECT_TRUE(run("predict alone.safetensors new.csv -o ./new.csv").refused("would replace"));
  file("new.csv", "x,z\n1,2\n");
  EXPECT_TRUE(run("predict alone.safetensors new.csv").refused("no column is named 'y'"));
}

TEST_F(Readers, ASpreadsheetsFileGivesTheSameWeights) {
  ASSERT_TRUE(train("", "clean").succeeded());
  const std::string german = replaced(replaced(content("spots.csv"), ",", ";"), ".", ",");
  file("spots.csv", "\uFEFFPunkte;;\r\n;;\r\n" + replaced(german, "\n", "\r\n"));
  ASSERT_TRUE(train().succeeded());
  EXPECT_TRUE(same_weights("run", "clean"));
}

TEST_F(Readers, ASpaceMayFollowEachComma) {
  std::string rows = "x, kind, y\n";
  for (int i = 0; i < 60; ++i) rows += fmt::format("{}.5, {}, {}\n", i, kinds[i % 3], i % 7);
  file("spots.csv", rows);
  EXPECT_TRUE(train().says("60 examples"));
}

TEST_F(Readers, PredictRefusesAMisleadingOutput) {
  ASSERT_TRUE(train().succeeded());
  EXPECT_TRUE(run("predict run spots.csv -o run/model.safetensors").refused("would replace"));
  EXPECT_TRUE(run("predict run spots.csv -o scores.npz").refused(".csv or .npy"));
}

TEST_F(Readers, LinesMayBeGzipped) {
  save(path("lines.csv.gz"), arange(5));
  file("lines.txt.gz", content("lines.csv.gz"));
  file("a.toml", config("[{ type = 'embedding', outputs = 2 }, 'dense']", "file = 'lines.txt.gz'"));
  EXPECT_TRUE(train().says("5 examples"));
  file("lines.txt.gz", content("lines.csv.gz").substr(0, 15));
  EXPECT_TRUE(train().refused("unexpected end of file"));
}

TEST_F(Readers, AnAccentIsTheSameInEitherUnicodeForm) {
  file("spots.csv", content("spots.csv") + "100,0,e\u0301te\u0301\n");
  EXPECT_TRUE(train().says("classes: =fall, été, 冬\n"));
}

TEST_F(Readers, DoubtfulRowsAreReportedWithTheirLine) {
  const std::string clean = content("spots.csv");
  const std::pair<std::string, std::string> mistakes[] = {
      {"1,,été", "line 63: feature 'y' is missing"},
      {"inf,1,été", "line 63: feature 'x'"},
      {"1,2,", "line 63: the label is missing"},
      {"1,2,NA", "line 63: the label is 'NA'"},
      {"1,2,=FALL", "but '=fall' further up"},
      {"1,2,ＥＴＥ\n1,2,ete.", "but 'ＥＴＥ' further up"},
      {"1,2,0.5", "set model.loss"}};
  for (const auto& [row, message] : mistakes) {
    file("spots.csv", clean + row);
    EXPECT_TRUE(train().refused(message)) << row;
  }
  file("spots.csv", ",x,kind\n0,5,a\n1,6,b\n");
  EXPECT_TRUE(train().refused("a column has no name"));
}

TEST_F(Readers, ScalingIsFittedOnTheTrainingDataAlone) {
  file("train.csv", "id,x,y\nfirst,1,10\nsecond,3,30\n");
  file("test.csv", "y,x\n5,1000\n");
  file("a.toml", config("[1, 1]",
                        "file = 'train.csv'\nlabel = -1\nskip_columns = ['id']\n"
                        "label_scaling = 'standard'\ntest.file = 'test.csv'"));
  ASSERT_TRUE(train("model.loss=mse train.updater=sgd train.learning_rate=0.4 train.epochs=20")
                  .succeeded());
  EXPECT_TRUE(holds(load_all(path("run/model.safetensors")).at("data.scaler.mean"), {2}));
  ASSERT_TRUE(run("predict run test.csv --output y.csv").succeeded());
  EXPECT_TRUE(holds(load_csv(path("y.csv"), {.columns = {"y"}}).values, {10000}, 0.1));
}

TEST_F(Readers, AFileWithoutAHeaderGoesByPosition) {
  file("plain.csv", "1.0,-3,0\n2,4,0\n1,-4,1\n2,3,1\n");
  file("a.toml", config("[2, 1]", "file = 'plain.csv'\nlabel = 0"));
  ASSERT_TRUE(train("model.loss=binary_xent train.epochs=40").succeeded());
  EXPECT_TRUE(run("predict run plain.csv").says("\n2,2,"));
  file("new.csv", "-3,0\n4,0\n");
  EXPECT_TRUE(run("predict run new.csv").says("\n1,1,"));
}

TEST_F(Readers, ArrayFormatsAgree) {
  const NDArray x = Random(2).normal({30, 2, 3});
  const NDArray y = argmax(x(all, 0), 1).astype(i32);
  save(path("x.npy"), x.dup(Order::f));
  save(path("y.npy"), one_hot(y, 3));
  save(path("x.idx.gz"), x);
  save(path("y.idx"), y);
  save_all(path("both.npz"),
           {{"x", x}, {"y", y}, {"few", x(range(0, 5))}, {"their", y(range(0, 5))}});
  file("a.toml", config("[6, 3]", "file = 'x.npy'\nlabels_file = 'y.npy'"));
  ASSERT_TRUE(train("", "npy").succeeded());
  ASSERT_TRUE(train("data.file=x.idx.gz data.labels_file=y.idx").succeeded());
  EXPECT_TRUE(same_weights("run", "npy"));
  EXPECT_TRUE(run("eval run x.npy --labels y.idx").says("examples 30"));
  EXPECT_TRUE(train("data.test.file=x.npy").refused("'labels_file' is missing"));

  NDArray(x).set({17, 1, 0}, NAN);
  save(path("x.npy"), x);
  EXPECT_TRUE(train().refused("'x.npy': row 17: feature 3 is missing or not finite"));

  file("a.toml", config("[6, 3]",
                        "file = 'both.npz'\narray = 'x'\nlabel = 'y'\n"
                        "test = { array = 'few', label = 'their' }"));
  ASSERT_TRUE(train().says("5 to test on"));
  EXPECT_TRUE(same_weights("run", "npy"));
}

#ifndef ND_SANITIZE  // whose shadow memory no such limit allows
TEST_F(Readers, AMappedFileMayBeLargerThanMemory) {
  // The limit counts private memory, and not the pages of a file. The file is all one hole.
  const std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (4096, 65536)}";
  const std::string start = fmt::format("\x93NUMPY\1{0}{1}{0}{2:<117}\n", '\0', char(118), header);
  std::filesystem::resize_file(file("x.npy", start), start.size() + (256 << 20));
  save(path("y.npy"), Random(1).integers({4096}, 0, 2));
  file("a.toml", config("['global_pool', 'dense']",
                        "file = 'x.npy'\nlabels_file = 'y.npy'\nshape = [1, 65536]"));
  EXPECT_TRUE(shell("ulimit -d 200000; ND_BLAS=builtin \"$TRAIN\" train a.toml train.epochs=1 "
                    "train.threads=1")
                  .says("epoch 1/1"));
}
#endif

TEST_F(Readers, TextsAreClassifiedWhateverTheirPadding) {
  std::string rows = "id,review,stars\n";
  for (int i = 0; i < 24; ++i) {
    rows += fmt::format("a{},\"{}Well, it was {}\",{}\n", i, std::string(i % 5, '.'),
                        i % 2 == 0 ? "good" : "bad", i % 2 == 0 ? 5 : 1);
  }
  file("reviews.csv", rows);
  file("a.toml",
       config("[{ type = 'embedding', outputs = 8 }, 'attention', { type = 'gru', outputs = 8 }, "
              "'time_pool', 'dense']",
              "file = 'reviews.csv'\ntext = 'review'\nlabel = 'stars'\ntokens = 'words'"));
  ASSERT_TRUE(train("train.epochs=10").succeeded());
  EXPECT_TRUE(run("eval run reviews.csv").says("accuracy 1\n"));
  file("one.csv", "review,n\nit was GOOD,1\n");
  file("two.csv", "review,n\nit was GOOD,1\nand what a long and new one this is,2\n");
  ASSERT_TRUE(run("predict run one.csv -o one.npy").succeeded());
  ASSERT_TRUE(run("predict run two.csv -o two.npy").succeeded());
  EXPECT_TRUE(matches(load(path("one.npy"))(0), load(path("two.npy"))(0), 1e-6));
}

TEST_F(Readers, LinesTeachTheNextToken) {
  file("lines.txt", "\uFEFFaéb\r\n\r\nxyzw\r\n");
  file("a.toml",
       config("[{ type = 'embedding', outputs = 8 }, 'dense']", "file = 'lines.txt'\nlength = 3"));
  ASSERT_TRUE(train("train.epochs=30").says("4 examples"));
  file("new.txt", "a\nxyzwxy\naéb\n");
  const Outcome outcome = run("predict run new.txt");
  for (const char* line : {"\n1,é,", "\n2,z,", "\n3,<end>,"}) EXPECT_TRUE(outcome.says(line));
  EXPECT_TRUE(
      train("'model.layers=[{type=\"embedding\", outputs=2}, {type=\"rnn\", bidirectional=true}]'")
          .refused("must not look ahead"));
}

}  // namespace
}  // namespace nd::test
