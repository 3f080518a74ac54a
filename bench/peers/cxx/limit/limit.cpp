// The hardware's limit for a row: the time to do as many multiply-adds in registers or, if it
// states none, to read as many bytes from a buffer of that size.

#include <omp.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "bench/peers/cxx/peer.h"

const std::string peer::version;

namespace {

#if defined(__AVX512F__)
constexpr std::int64_t vector_bytes = 64;
#elif defined(__AVX__)
constexpr std::int64_t vector_bytes = 32;
#else
constexpr std::int64_t vector_bytes = 16;
#endif
using Vector = float __attribute__((vector_size(vector_bytes)));

/// Independent chains, enough to hide the latency of an instruction.
constexpr int chains = 12;
constexpr std::int64_t huge_page = 2 << 20;

/// Runs `step(chain, round)` for every round, sharing them among threads if there are enough.
template <class Step>
float run_chains(std::int64_t rounds, const Step& step) {
  const auto run = [&](std::int64_t begin, std::int64_t end) {
    Vector sums[chains];
    for (int chain = 0; chain < chains; ++chain) sums[chain] = Vector{} + static_cast<float>(chain);
    for (std::int64_t round = begin; round < end; ++round) {
#pragma GCC unroll chains
      for (int chain = 0; chain < chains; ++chain) step(sums[chain], round * chains + chain);
    }
    Vector total{};
    for (const Vector& sum : sums) total += sum;
    float number = 0;
    for (std::size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) number += total[lane];
    return number;
  };
  if (rounds < 512) return run(0, rounds);
  float total = 0;
#pragma omp parallel reduction(+ : total)
  total += run(rounds * omp_get_thread_num() / omp_get_num_threads(),
               rounds * (omp_get_thread_num() + 1) / omp_get_num_threads());
  return total;
}

protocol::Sample no_sample(float /*total*/) { return {}; }

void multiply_add(const peer::Task& task) {
  const std::int64_t width = !task.inputs.empty() && task.inputs[0].dtype == "f64" ? 8 : 4;
  const std::int64_t per_round = 2 * vector_bytes / width * chains;
  volatile std::int64_t rounds = static_cast<std::int64_t>(task.flops) / per_round + 1;
  const auto step = [](Vector& sum, std::int64_t /*index*/) { sum = sum * 0.999F + 0.5F; };
  peer::time(
      task, [&] { return run_chains(rounds, step); }, no_sample);
}

void read_bytes(const peer::Task& task) {
  const std::int64_t rounds = static_cast<std::int64_t>(task.bytes) / (chains * vector_bytes) + 1;
  const std::size_t size = (rounds * chains * vector_bytes / huge_page + 1) * huge_page;
  const std::unique_ptr<void, void (*)(void*)> block(std::aligned_alloc(huge_page, size),
                                                     std::free);
  if (!block) throw std::bad_alloc();
  madvise(block.get(), size, MADV_HUGEPAGE);
  std::memset(block.get(), 0x3F, size);
  const auto* const vectors = static_cast<const Vector*>(block.get());
  const auto step = [=](Vector& sum, std::int64_t index) { sum += vectors[index]; };
  peer::time(
      task, [&] { return run_chains(rounds, step); }, no_sample);
}

const peer::Family family([] {
  peer::add("*",
            [](const peer::Task& task) { (task.flops > 0 ? multiply_add : read_bytes)(task); });
});

}  // namespace
