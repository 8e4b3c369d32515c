"""A small change can make the compiler spill a product's sums, which costs a sixth of the speed."""

import platform
import re
import subprocess

import pytest

FUNCTION = re.compile(
    r"^\w+ <[^\n]*(multiply_tile<\d, 8, false, false>)[^\n]*>:\n(.*?)\n\n", re.M | re.S
)


def test_the_products_on_avx512_keep_their_sums_in_registers(instruction_sets):
    from solq_engine.backends.cpu import _native

    if platform.machine() != "x86_64":
        pytest.skip("Only x86-64 builds have these kernels.")
    command = ["objdump", "--disassemble", "--demangle", "--no-show-raw-insn", _native.__file__]
    functions = FUNCTION.findall(subprocess.check_output(command, text=True))
    spills = {}
    for name, code in (each for each in functions if "zmm" in each[1]):
        loop = code[code.index("vpdpbusd") : code.rindex("vpdpbusd")]
        spills[name] = len(re.findall(r"zmm\d+,\S*\(%r[sb]p\)", loop))
    assert [*spills.values()] == [0] * 6, spills
