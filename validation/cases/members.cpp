// Arithmetic as members of NDArray, in place and not.

#include "validation/table.h"

namespace nd::validation {
namespace {

/// One op in its two spellings.
struct Member {
  std::string name;
  NDArray (NDArray::*fresh)(Operand) const;
  NDArray& (NDArray::*in_place)(Operand) &;
  Real (*reference)(Real, Real);
};

void check_member(const Member& member, Trial& trial) {
  const Shape shape = trial.shape();
  const Domain domain{0.5, 4};
  const Tensor x = trial.draw(shape, domain);
  NDArray a = trial.in_place(x);
  const NDArray b = trial.input(shape, domain);
  Tensor wanted = read(b);
  for (std::int64_t i = 0; i < x.size(); ++i) wanted[i] = member.reference(x[i], wanted[i]);

  trial.expect((a.*member.fresh)(b), wanted, {.ulp = 0.501}, "the new array");
  trial.expect(a, x, {}, "the array that was only read");
  trial.require(&(a.*member.in_place)(b) == &a, "an in-place op returns its array");
  trial.expect(a, wanted, {.ulp = 0.501}, "the array changed in place");
}

void check_negation(Trial& trial) {
  const Tensor x = trial.draw(trial.shape());
  NDArray a = trial.in_place(x);
  const Tensor wanted = transform(x, [](Real value) { return -value; });
  trial.expect(a.neg(), wanted, {}, "the new array");
  a.negi();
  trial.expect(a, wanted, {}, "the array changed in place");
}

const Family family("members", [](Table& table) {
  using A = NDArray;
  for (const Member& member : {
           Member{"add", &A::add, &A::addi, [](Real a, Real b) { return a + b; }},
           Member{"sub", &A::sub, &A::subi, [](Real a, Real b) { return a - b; }},
           Member{"mul", &A::mul, &A::muli, [](Real a, Real b) { return a * b; }},
           Member{"div", &A::div, &A::divi, [](Real a, Real b) { return a / b; }},
           Member{"rsub", &A::rsub, &A::rsubi, [](Real a, Real b) { return b - a; }},
           Member{"rdiv", &A::rdiv, &A::rdivi, [](Real a, Real b) { return b / a; }},
       }) {
    table.add(Case{.name = member.name + "i",
                   .run = [member](Trial& trial) { check_member(member, trial); },
                   .effort = 0.3,
                   .covers = member.name});
  }
  table.add(Case{.name = "negi", .run = check_negation, .effort = 0.3, .covers = "neg"});
});

}  // namespace
}  // namespace nd::validation
