"""Our occupancy against LLVM's, on seeded random kernels."""

import random
import re

import pytest
import samples

from wavecc.binary import Region, device_code
from wavecc.report import resources
from wavecc.targets import occupancy, processors
from wavecc.targets.curves import Model
from wavecc.targets.occupancy import Demand

KERNELS = 40
MODES = ("", "+wavefrontsize64", "+cumode", "+wavefrontsize64,+cumode")
CASES = [
    (each.name, mode)
    for each in processors.PROCESSORS
    if each.hardware
    for mode in (MODES if each.hardware.has_wgp else MODES[:1])
]


def random_kernel(number, processor, mode, chance):
    """Inline assembly claims the registers, so that any count can come up."""
    hardware = processor.hardware
    has_agprs = processor.name in ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx9-4-generic")
    claims = [f"v{chance.randrange(chance.choice((24, 100, 256)))}", f"s{chance.randrange(96)}"]
    claims += [f"a{chance.randrange(200)}"] if has_agprs and chance.random() < 0.4 else []
    most_lds = chance.choice((1, 1, 2000, 20000, hardware.lds_per_block))
    lds = chance.randint(1, min(most_lds, hardware.lds_pool // (2 if "cumode" in mode else 1)))
    lds += -lds % hardware.lds_granule  # LLVM 22 does not round
    bound = chance.choice((32, 64, 128, 192, 256, 512, 1024, chance.randint(1, 1024)))
    attributes = f'"amdgpu-flat-work-group-size"="1,{bound}"'
    if chance.random() < 0.25:
        most = chance.randint(1, hardware.max_waves)
        attributes += f' "amdgpu-waves-per-eu"="{chance.randint(1, most)},{most}"'
    return f"""
@lds{number} = addrspace(3) global [{lds} x i8] poison
define amdgpu_kernel void @k{number}() {attributes} {{
  call void asm sideeffect "", "{",".join(f"~{{{each}}}" for each in claims)}"()
  store volatile i8 1, ptr addrspace(3) @lds{number}
  ret void
}}"""


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_it_equals_llvms(name, mode):
    chance = random.Random(name + mode)
    ir = "".join(random_kernel(n, processors.BY_NAME[name], mode, chance) for n in range(KERNELS))
    code, said = samples.llc(
        ir, name, f"-mattr={mode}", "-pass-remarks-analysis=kernel-resource-usage"
    )
    theirs = re.findall(r"Function Name: (\w+).*?Occupancy \[waves/SIMD\]: (\d+)", said, re.DOTALL)
    image = device_code.image("", Region.of_bytes(code, name))
    ours = {row.symbol: row.occupancy for row in resources.rows("", image, resources.LaunchShape())}
    assert len(theirs) == KERNELS
    assert ours == {symbol: int(waves) for symbol, waves in theirs}


GFX90A = processors.BY_NAME["gfx90a"].hardware
SMALL = Demand(64, True, vgprs=8, vgpr_blocks=1, sgprs=8, lds=0, min_threads=1, max_threads=1024)


@pytest.mark.parametrize(
    ("changes", "threads", "expected"),
    [
        ({}, None, (8, "none")),
        ({"vgprs": 129}, None, (3, "vgprs")),
        ({"sgprs": 102}, None, (7, "sgprs")),
        ({"vgpr_blocks": 22}, None, (2, "waves_per_eu")),
        ({"lds": 32768}, None, (8, "none")),
        ({"lds": 32768, "max_threads": 256}, None, (2, "lds")),
        ({"lds": 32768}, 256, (2, "lds")),
        ({"lds": 21845}, 256, (2, "lds")),  # three would fit, but for the granule of 512
        ({"vgprs": 96}, 256, (5, "vgprs")),
        ({"vgprs": 96}, 1024, (4, "vgprs")),  # the fifth wave is no whole block
        ({"vgpr_blocks": 10, "max_threads": 768}, None, (6, "block_size")),
        ({}, 768, (6, "block_size")),
        ({"max_threads": 256}, 512, (0, "launch_bound")),
        ({"lds": 65537}, 64, (0, "lds")),
    ],
)
def test_limiters_and_real_launches(changes, threads, expected):
    demand = SMALL._replace(**changes)
    found = (
        occupancy.at_launch(GFX90A, demand, threads)
        if threads
        else occupancy.best_case(GFX90A, demand)
    )
    assert found == expected


@pytest.mark.parametrize(
    ("name", "lds", "waves", "most_for_more"),
    [
        ("gfx950", 53760, 3, 40960),
        ("gfx950", 53761, 2, 53760),
        ("gfx942", 21505, 2, 21504),
        ("gfx1010", 43100, 6, 32768),
        ("gfx1030", 43100, 4, 43008),
        ("gfx1100", 43100, 4, 43008),
        ("gfx1100", 43008, 6, 32768),
        ("gfx1151", 43100, 4, 43008),
        ("gfx12-generic", 43100, 4, 43008),
    ],
)
def test_lds_comes_in_the_hardwares_granules(name, lds, waves, most_for_more):
    hardware = processors.BY_NAME[name].hardware
    demand = SMALL._replace(wave_size=hardware.wave_size, cu_mode=False, lds=lds, max_threads=256)
    for threads in (256, None):
        assert occupancy.of(hardware, demand, threads) == (waves, "lds")
        assert Model.of(hardware, demand, threads).next_step().amounts == {"lds": most_for_more}
