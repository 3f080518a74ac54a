// This is the only file that sees MPI. Its default error handler ends all ranks.

#include "run/ranks.h"

#include <nd/kernel/fail.h>

#include <algorithm>
#include <cstdlib>

#ifdef ND_MPI
#include <mpi.h>
#include <sched.h>
#endif

namespace nd::trainer {

bool Ranks::is_launched() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
         std::getenv("PMI_RANK") != nullptr;
}

#ifdef ND_MPI

namespace {

/// MPI counts in int.
constexpr std::int64_t most_at_once = 1 << 28;

bool is_running() {
  int has_started = 0, has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

int count_sharing_cores() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int count = 0;
  MPI_Comm_size(machine, &count);
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> sets(count);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, sets.data(), sizeof own, MPI_BYTE, machine);
  MPI_Comm_free(&machine);
  int sharing = 0;
  for (cpu_set_t& set : sets) {
    CPU_AND(&set, &set, &own);
    sharing += CPU_COUNT(&set) > 0 ? 1 : 0;
  }
  return std::max(sharing, 1);
}

void share_bytes(void* data, std::int64_t size) {
  for (std::int64_t at = 0; at < size; at += most_at_once) {
    MPI_Bcast(static_cast<char*>(data) + at, static_cast<int>(std::min(most_at_once, size - at)),
              MPI_BYTE, 0, MPI_COMM_WORLD);
  }
}

std::int64_t share_number(std::int64_t number) {
  share_bytes(&number, sizeof number);
  return number;
}

void share(std::string& text) {
  text.resize(share_number(std::ssize(text)));
  share_bytes(text.data(), std::ssize(text));
}

void share(NDArray& array) {
  const auto dtype = static_cast<DType>(share_number(static_cast<std::int64_t>(array.dtype())));
  std::vector<std::int64_t> extents(array.shape().begin(), array.shape().end());
  extents.resize(share_number(array.rank()));
  for (std::int64_t& extent : extents) extent = share_number(extent);
  array = array.defined() ? array.contiguous() : NDArray(Shape(extents), dtype);
  share_bytes(array.raw_data(), array.size() * itemsize(dtype));
}

// The map is empty on all ranks but the first.
template <class Item>
void share(std::map<std::string, Item>& map) {
  std::vector<std::pair<std::string, Item>> entries(map.begin(), map.end());
  entries.resize(share_number(std::ssize(entries)));
  for (auto& [key, item] : entries) {
    share(key);
    share(item);
  }
  map = {entries.begin(), entries.end()};
}

}  // namespace

Ranks::Ranks() {
  if (!is_launched()) return;
  int granted = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &granted);
  if (granted < MPI_THREAD_FUNNELED) fail<BackendError>("this MPI library allows no threads");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &count_);
  sharing_cores_ = count_sharing_cores();
}

// After a failure the others may be waiting in a sum, and would never finalise.
Ranks::~Ranks() {
  if (is_running() && std::uncaught_exceptions() == 0) MPI_Finalize();
}

void Ranks::sum(const NDArray& values) const {
  for (std::int64_t at = 0; count_ > 1 && at < values.size(); at += most_at_once) {
    const NDArray piece = values(range(at, at + most_at_once));
    MPI_Allreduce(MPI_IN_PLACE, piece.raw_data(), static_cast<int>(piece.size()),
                  piece.dtype() == f64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }
}

void Ranks::broadcast(Archive& archive) const {
  if (count_ == 1) return;
  if (!is_first()) archive = {};
  share(archive.arrays);
  share(archive.metadata);
}

void Ranks::abort_others() {
  if (is_running()) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

std::string Ranks::library() {
  char text[MPI_MAX_LIBRARY_VERSION_STRING] = {};
  int length = 0;
  MPI_Get_library_version(text, &length);
  const std::string version = text;
  return version.substr(0, version.find_first_of(",\n"));
}

#else

Ranks::Ranks() {
  if (is_launched()) fail<BackendError>("this nd-train was built without MPI");
}
Ranks::~Ranks() = default;
void Ranks::sum(const NDArray& /*values*/) const {}
void Ranks::broadcast(Archive& /*archive*/) const {}
void Ranks::abort_others() {}
std::string Ranks::library() { return "not built in"; }

#endif

}  // namespace nd::trainer
