"""Symbols, as their source spells them."""

import pytest

from lanewise.llvm_text.names import demangled, plain


@pytest.mark.parametrize(
    ("symbol", "name", "short"),
    [
        ("saxpy", "saxpy", "saxpy"),
        ("_Zebra", "_Zebra", "_Zebra"),
        ("_ZNK3dsp6Filter3runEPfi", "dsp::Filter::run(float*, int) const", "dsp::Filter::run"),
        ("_ZN3dsp5scaleIfEEvPT_", "void dsp::scale<float>(float*)", "dsp::scale"),
        ("_ZN3dsp4GainclEf", "dsp::Gain::operator()(float)", "dsp::Gain::operator()"),
        ("_ZN3dsp4GainlSEi", "dsp::Gain::operator<<=(int)", "dsp::Gain::operator<<="),
        ("_ZN3dsp4nameB5cxx11Ei", "dsp::name[abi:cxx11](int)", "dsp::name"),
        ("_ZN3dsp7größeEPf", "dsp::größe(float*)", "dsp::größe"),
        ("_Z3gröi", "_Z3gröi", "_Z3gröi"),
        ("_ZN1r4Gain3run17hbf97feac3d3f1a39E.llvm.12", "r::Gain::run", "r::Gain::run"),
        (
            "_ZN42_$LT$$RF$T$u20$as$u20$core..fmt..Debug$GT$3fmt17h134454e076e983fdE",
            *["<&T as core::fmt::Debug>::fmt"] * 2,
        ),
        ("_RNvCsfLfy6EI15iL_3dsp5scale", "dsp::scale", "dsp::scale"),
    ],
)
def test_demangling(symbol, name, short):
    assert (demangled(symbol), plain(name)) == (name, short)


def test_a_name_that_would_double_at_each_step_stays_a_symbol():
    steps = "".join(f"S_IS{at}_S{at}_E" for at in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert demangled(symbol := f"_Z1f1AIiiE{steps}") == symbol
