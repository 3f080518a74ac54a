#include <nd/ops/shape.h>

#include <algorithm>

#include "trainer/program/program.h"

namespace nd::test {
namespace {

using Config = Program;

TEST_F(Config, CommandsExplainThemselves) {
  EXPECT_TRUE(run("--help").says("predict"));
  EXPECT_TRUE(run("info --plugin '" ND_PLUGIN "'").says("qhm"));
  EXPECT_TRUE(run("").refused("train, eval, predict and info"));
  EXPECT_TRUE(run("train absent.toml").refused("cannot read 'absent.toml'"));
  EXPECT_TRUE(train("epochs").refused("key=value"));
}

TEST_F(Config, ARunLeavesItsResults) {
  ASSERT_TRUE(train("train.epochs=2 data.holdout=0.2", "2024").says("49 examples to train on, 12"));
  const std::string metrics = content("2024/metrics.jsonl");
  EXPECT_EQ(std::ranges::count(metrics, '\n'), 2);
  for (const char* key : {"{\"epoch\": 2", "\"train_loss\"", "\"test_accuracy\"", "\"seconds\""})
    EXPECT_NE(metrics.find(key), std::string::npos) << key;
  EXPECT_NE(content("2024/curves.svg").find("<polyline"), std::string::npos);
  EXPECT_TRUE(run("eval 2024 a.toml data.holdout=0.2").says("examples 12"));
}

TEST_F(Config, EvalTakesTheRowsThatTheModelHeldOut) {
  const Outcome trained = train("data.holdout=0.2 train.seed=1");
  EXPECT_NEAR(run("eval run a.toml data.holdout=0.2").number("loss"), trained.number("test_loss"),
              1e-4);
  const std::string rows = content("spots.csv");
  file("spots.csv", rows + "100,0,冬\n");
  EXPECT_TRUE(run("eval run a.toml").refused("from 49 examples to 50"));
  ASSERT_TRUE(train().succeeded());
  EXPECT_TRUE(run("eval run a.toml data.holdout=0.2").refused("trained without data.holdout"));
}

TEST_F(Config, AMissingLabelIsNamedAsTheCause) {
  file("a.toml", config("[2, 3]", "file = 'spots.csv'"));
  EXPECT_TRUE(train().refused("has no labels; set label"));
}

TEST_F(Config, MistakesAreReportedWithTheirLineBeforeTraining) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"sead = 1", "a.toml:10: train.sead: unknown key 'sead'; did you mean 'seed'?"},
      {"Seed = 1", "did you mean 'seed'?"},
      {"seed = '1'", "a.toml:10: train.seed: must be an integer"},
      {"seed = -1", "must be at least 0"},
      {"seed = 0,5", "a.toml:10:"},
      {"updater = 'adan'", "did you mean 'adam'?"},
      {"[train.updater]\nname = 'adam'\nbeta_one = 0.5", "a.toml:12: train.updater.beta_one"},
      {"[train.updater]\nname = 'adam'\nbeta1 = 7", "a.toml:12: train.updater.beta1"},
      {"[ouput]", "did you mean 'output'?"}};
  for (const auto& [line, message] : mistakes) {
    file("a.toml", config("[2, 8, 3]") + line);
    EXPECT_TRUE(train().refused(message)) << line;
    EXPECT_FALSE(std::filesystem::exists(path("run")));
  }
}

TEST_F(Config, ANetworkMustSuitTheData) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"[3, 3]", "a.toml:5: model.layers: the first size is 3, but an example has 2"},
      {"[2, 4]", "there are 3 classes"},
      {"['dence']", "did you mean 'dense'?"},
      {"[{ type = 'dense', ouputs = 3 }]", "did you mean 'outputs'?"},
      {"[{ type = 'dense', activation = 'softmax' }]", "must have no activation"},
      {"['loop']\n[blocks.loop]\nlayers = ['loop']", "does one use itself?"}};
  for (const auto& [layers, message] : mistakes) {
    file("a.toml", config(layers));
    EXPECT_TRUE(train().refused(message)) << layers;
  }
}

TEST_F(Config, PathsStartAtTheFileHoweverItWasSaved) {
  ASSERT_TRUE(train().succeeded());
  std::string saved = "\uFEFF";
  for (const char c : config("[2, 8, 3]", "file = '../spots.csv'\nlabel = 'kind'") +
                          "[output]\ndir = 'résultat'\n") {
    saved += c == '\n' ? "\r\n" : std::string(1, c);
  }
  std::filesystem::create_directory(path("日本"));
  file("日本/b.toml", saved);
  ASSERT_TRUE(run("train 日本/b.toml").succeeded());
  EXPECT_TRUE(same_weights("run", "日本/résultat"));
  ASSERT_TRUE(train("train.seed=1").succeeded());
  EXPECT_FALSE(same_weights("run", "日本/résultat"));
}

TEST_F(Config, BlocksTakeParameters) {
  file("a.toml",
       config("[{ type = 'wide', width = 5 }, { type = 'skip', repeat = 2 }, 'dense']") + R"(
    [blocks.wide]
    parameters = { width = 1, f = { name = "leakyrelu", alpha = 0.2 } }
    layers = [{ type = "dense", outputs = "$width", activation = "$f" }]
    [blocks.skip]
    residual = true
    layers = [{ type = "wide", width = 5, f = "tanh" }])");
  ASSERT_TRUE(train("model.precision=f64").says("93 parameters"));
  const NDArray weight = load_all(path("run/model.safetensors")).at("network.2.inner.0.0.weight");
  EXPECT_EQ(weight.shape(), (Shape{5, 5}));
  EXPECT_EQ(weight.dtype(), f64);
}

TEST_F(Config, RatesAndBatchSizesGoByEpoch) {
  ASSERT_TRUE(train("train.epochs=2", "two").succeeded());
  ASSERT_TRUE(
      train("train.epochs=4 'train.learning_rate=[{value=0.05, repeat=2}, 0]'").succeeded());
  EXPECT_TRUE(same_weights("run", "two"));
  ASSERT_TRUE(train("train.epochs=4 'train.batch_size=[{value=10, repeat=2}, 31]'").succeeded());
  EXPECT_TRUE(
      holds(load_all(path("run/checkpoint.safetensors")).at("updater.iteration"), {7 + 7 + 2 + 2}));
}

TEST_F(Config, TheLossDecidesWhatLabelsAre) {
  file("sides.csv", "x,side\n-2,3\n-1,3\n1,7\n2,7\n");
  file("a.toml", config("[1, 1]", "file = 'sides.csv'\nlabel = 'side'\ntest.file = 'sides.csv'"));
  for (const char* loss : {"mcxent 'model.layers=[1, 2]'", "kld 'model.layers=[1, 2]'",
                           "binary_xent", "f_measure", "hinge", "squared_hinge"}) {
    const Outcome outcome =
        train(fmt::format("train.learning_rate=0.7 train.epochs=4 model.loss={}", loss));
    EXPECT_EQ(outcome.number("test_accuracy"), 1) << loss << outcome.errors;
  }
  ASSERT_TRUE(train("model.loss=mixture_density 'model.layers=[1, 6]'").says("test_loss"));
  EXPECT_TRUE(run("predict run sides.csv").says(",output_5\n"));
}

TEST_F(Config, MuonTrainsANetworkWithBiases) {
  const Outcome outcome = train("train.updater=muon train.epochs=12");
  EXPECT_LT(outcome.number("train_loss"), 0.6) << outcome.errors;
  EXPECT_TRUE(run("train a.toml output.dir=run train.updater=muon train.epochs=13 --resume")
                  .says("epoch 13/13"));
}

TEST_F(Config, APluginTrains) {
  EXPECT_TRUE(train("train.updater=qhm").refused("unknown updater"));
  const Outcome outcome =
      train("--plugin '" ND_PLUGIN "' train.updater=qhm train.updater.nu=0.1 train.epochs=12");
  EXPECT_LT(outcome.number("train_loss"), 0.6) << outcome.errors;
}

TEST_F(Config, TheExamplesLearn) {
  EXPECT_GT(run("train '" ND_CONFIGS "/csv_regression.toml'").number("test_r2"), 0.95);
  EXPECT_GT(run("train '" ND_CONFIGS "/text_lstm.toml' train.epochs=6").number("test_accuracy"),
            0.7);
  EXPECT_TRUE(std::filesystem::exists(path("runs/text_lstm/model.safetensors")));

  save(path("images.idx"), Random(1).integers({20, 28, 28}, 0, 256, u8));
  save(path("labels.idx"), concat({arange(10), arange(10)}).astype(u8));
  for (const char* name : {"fashion_mlp", "fashion_cnn"}) {
    const Outcome outcome = run(fmt::format(
        "train '{}/{}.toml' train.epochs=3 data.file=images.idx data.labels_file=labels.idx "
        "data.test.file=images.idx data.test.labels_file=labels.idx",
        ND_CONFIGS, name));
    EXPECT_LT(outcome.number("test_loss"), 2.3) << outcome.errors;
  }
}

}  // namespace
}  // namespace nd::test
