"""Assembles programs for the interpreter kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NewType

import numpy as np

from fastgof._data.limits import MAX_PROGRAM_STEPS
from fastgof._kernels.interpreter import Op, run_program
from fastgof._kernels.jit import IntMatrix, Matrix, OutMatrix
from fastgof._kernels.logistic import new_scratch
from fastgof._kernels.threads import chunks

Register = NewType("Register", int)

ZERO, ONE = Register(0), Register(1)

# Operations that are done at once, by NumPy's function of the same name, when given constants.
_FOLDED = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.POWER, Op.MINIMUM, Op.MAXIMUM}


@dataclass(frozen=True)
class Program:
    """Instructions, and the value that each register starts with."""

    code: IntMatrix
    initial: OutMatrix

    def registers(self) -> OutMatrix:
        """Working memory for one thread."""
        registers = new_scratch(len(self.initial))
        registers[:] = self.initial
        return registers

    def run(self, source: Matrix, seed: int, frame: OutMatrix) -> None:
        registers = self.registers()
        for part in chunks(frame.shape[1]):
            run_program(
                self.code, registers, source, np.uint64(seed), frame, 0, (part.start, part.stop)
            )


class Assembler:
    """Collects operations, giving each distinct one a register of its own."""

    def __init__(self) -> None:
        self.constants: dict[Register, float] = {}
        self._registers: dict[tuple[Op, Register, int] | float, Register] = {}
        self._streams = 0
        self.constant(0.0)
        self.constant(1.0)

    def constant(self, value: float) -> Register:
        register = self._register(float(value))
        self.constants[register] = float(value)
        return register

    def apply(self, op: Op, a: Register = ZERO, b: int = ZERO) -> Register:
        if op in _FOLDED and a in self.constants and b in self.constants:
            with np.errstate(all="ignore"):
                ufunc = getattr(np, op.name.lower())
                return self.constant(ufunc(self.constants[a], self.constants[Register(b)]))
        if (op, b) in ((Op.ADD, ZERO), (Op.SUBTRACT, ZERO), (Op.MULTIPLY, ONE), (Op.POWER, ONE)):
            return a
        if (op, a) in ((Op.ADD, ZERO), (Op.MULTIPLY, ONE)):
            return Register(b)
        if op == Op.POWER and (power := self.constants.get(Register(b), 0.0)) in range(2, 9):
            return self.apply(Op.MULTIPLY, a, self.apply(Op.POWER, a, self.constant(power - 1)))
        return self._register((op, a, b))

    def draw(self, op: Op, a: Register = ZERO) -> Register:
        """A random draw, independent of every other."""
        self._streams += 1
        return self.apply(op, a, self._streams)

    def program(self, outputs: Sequence[Register], first_column: int = 0) -> Program:
        """Just the steps needed to store `outputs` in successive columns of a frame."""
        needed = set(outputs)
        code = [(Op.STORE, 0, a, first_column + column) for column, a in enumerate(outputs)][::-1]
        for step, target in reversed(self._registers.items()):
            if target in needed and isinstance(step, tuple):
                op, a, b = step
                code.append((op, target, a, b))
                needed.update([a, Register(b)] if op <= Op.BERNOULLI else [a])
        initial = np.zeros((len(self._registers), 1))
        initial[list(self.constants), 0] = list(self.constants.values())
        return Program(np.array(code[::-1], dtype=np.int64), initial)

    def _register(self, step: tuple[Op, Register, int] | float) -> Register:
        if len(self._registers) > MAX_PROGRAM_STEPS:
            raise ValueError(f"the scenario takes over {MAX_PROGRAM_STEPS:,} steps; simplify it")
        return self._registers.setdefault(step, Register(len(self._registers)))
