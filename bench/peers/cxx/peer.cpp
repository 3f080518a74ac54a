#include "bench/peers/cxx/peer.h"

#include <algorithm>
#include <fstream>

namespace peer {
namespace {

std::map<std::string, std::function<void(const Task&)>>& formulas() {
  static std::map<std::string, std::function<void(const Task&)>> registry;
  return registry;
}

}  // namespace

void add(const std::string& op, std::function<void(const Task&)> formula) {
  formulas()[op] = std::move(formula);
}

const protocol::Extents& dense_shape(const Task& task, int k, const std::string& dtype) {
  const protocol::Input& input = task.inputs.at(k);
  const bool is_whole = std::ranges::all_of(input.steps, [](auto step) { return step == 1; });
  if (input.dtype != dtype || !is_whole || !std::ranges::is_sorted(input.order)) throw Declined{};
  return input.shape;
}

void read(const Task& task, int k, void* destination, std::size_t bytes) {
  std::ifstream stream;
  stream.exceptions(std::ios::failbit | std::ios::badbit);
  stream.open(task.inputs.at(k).file, std::ios::binary);
  stream.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes));
}

}  // namespace peer

int main() {
  const auto& formulas = peer::formulas();
  std::vector<std::string> offers;
  for (const auto& [op, formula] : formulas) offers.push_back(op);
  protocol::serve(peer::version, offers, [&](const peer::Task& task) {
    const std::string op = task.name.substr(0, task.name.find(' '));
    formulas.at(formulas.contains(op) ? op : "*")(task);
  });
}
