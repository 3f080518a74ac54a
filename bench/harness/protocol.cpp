#include "bench/harness/protocol.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

namespace protocol {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, file, dtype, shape, steps, order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sample, size, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Task, name, folder, seed, inputs, numbers, words,
                                                flops, bytes, tolerance, is_random)

namespace {

using nlohmann::json;

constexpr std::int64_t sample_size = 2048;
constexpr std::int64_t sample_step = 2654435761;  // A prime, so no offset comes twice.
constexpr double shortest_batch = 2e-4;

void send(const json& message) { std::cout << message << std::endl; }

/// Null at the end of the input.
json receive() {
  std::string line;
  return std::getline(std::cin, line) ? json::parse(line) : json();
}

/// The median over batches of calls, after one call to warm up.
double seconds_per_call(const std::function<void(std::int64_t)>& repeat, double budget) {
  const auto seconds = [&](std::int64_t count) {
    const auto start = std::chrono::steady_clock::now();
    repeat(count);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  repeat(1);
  std::int64_t count = 1;
  std::vector<double> batches{seconds(count)};
  while (batches[0] < shortest_batch) batches[0] = seconds(count *= 2);
  for (double spent = batches[0]; spent < budget; spent += batches.back()) {
    batches.push_back(seconds(count));
  }
  std::sort(batches.begin(), batches.end());
  return batches[(batches.size() - 1) / 2] / static_cast<double>(count);
}

}  // namespace

Sample sample(std::int64_t size, const std::function<double(std::int64_t)>& element) {
  Sample picked{.size = size};
  for (std::int64_t k = 0; k < std::min(size, sample_size); ++k) {
    picked.values.push_back(element(k * sample_step % size));
  }
  return picked;
}

void serve(const std::string& version, const std::vector<std::string>& offers,
           const std::function<void(Task&)>& prepare) {
  send({{"version", version}, {"offers", offers}});
  for (json request = receive(); !request.is_null(); request = receive()) {
    try {
      Task task = request.at("task").get<Task>();
      prepare(task);
      send({{"over", true}});
    } catch (const Declined&) {
      send({{"over", true}});
    } catch (const std::exception& error) {
      send({{"over", true}, {"error", error.what()}});
    }
  }
}

void stand_by(const Task& task, const std::vector<Sample>& results,
              const std::function<void(std::int64_t)>& repeat) {
  send({{"task", task}, {"results", results}});
  for (json request = receive(); request.contains("budget"); request = receive()) {
    send({{"seconds", seconds_per_call(repeat, request["budget"].get<double>())}});
  }
}

}  // namespace protocol
