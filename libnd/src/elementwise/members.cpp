// ND4J's spellings of arithmetic, as members of NDArray.

#include <nd/ops/arithmetic.h>

namespace nd {

NDArray NDArray::add(Operand b) const { return nd::add(*this, b); }
NDArray NDArray::sub(Operand b) const { return subtract(*this, b); }
NDArray NDArray::mul(Operand b) const { return multiply(*this, b); }
NDArray NDArray::div(Operand b) const { return divide(*this, b); }
NDArray NDArray::rsub(Operand b) const { return subtract(b, *this); }
NDArray NDArray::rdiv(Operand b) const { return divide(b, *this); }
NDArray NDArray::neg() const { return negative(*this); }

NDArray& NDArray::addi(Operand b) & {
  nd::add(*this, b, *this);
  return *this;
}

NDArray& NDArray::subi(Operand b) & {
  subtract(*this, b, *this);
  return *this;
}

NDArray& NDArray::muli(Operand b) & {
  multiply(*this, b, *this);
  return *this;
}

NDArray& NDArray::divi(Operand b) & {
  divide(*this, b, *this);
  return *this;
}

NDArray& NDArray::rsubi(Operand b) & {
  subtract(b, *this, *this);
  return *this;
}

NDArray& NDArray::rdivi(Operand b) & {
  divide(b, *this, *this);
  return *this;
}

NDArray& NDArray::negi() & {
  negative(*this, *this);
  return *this;
}

}  // namespace nd
