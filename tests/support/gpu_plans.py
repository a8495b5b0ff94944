"""The GPU mapping alone, which is quick because no device compiler runs."""

from lanewise.gpu.device import Device
from lanewise.gpu.lower.tilings import Tilings
from lanewise.gpu.mapping import map_program
from lanewise.options import Options
from lanewise.passes.shared import analyse
from support.agree import parsed


def planned(source, **options):
    return map_program(analyse(parsed(source), Options(**options)), Device(), Tilings(), "k")
