"""All that wavetool does with a binary, in one call, for tests and for the fuzzer."""

from wavecc.binary import Region, chunks_of, device_code, elf, holders, libraries
from wavecc.binary.slimming import Slimmer
from wavecc.errors import WaveccError
from wavecc.report import inventory, loading, resources
from wavecc.targets import devices

DEVICE = devices.named("gfx90a", "", {})


def read_every_way(contents):
    """False if it is refused. Any other exception is a fault of ours."""
    data = Region.of_bytes(contents, "input")
    accepted = [_accepts(step, data) for step in (_inspect, _report, _slim)]
    return all(accepted)


def _accepts(step, data):
    try:
        step(data)
    except WaveccError as error:
        assert error.message.isprintable(), error.message
        return False
    return True


def _inspect(data):
    loading.judge(DEVICE, [inventory.take(each) for each in holders.within(data, None)])
    if data.head(len(elf.SUPPORTED)) == elf.SUPPORTED:
        elf.Elf(data).dynamic_names(libraries.DT_NEEDED)


def _report(data):
    for each in holders.within(data, None):
        for unit in device_code.units(each):
            for image in unit.images:
                if image.format in (device_code.CODE_OBJECT, device_code.CUBIN):
                    for launch in (resources.LaunchShape(), resources.LaunchShape(256, 1024)):
                        list(resources.rows("", image, launch))


def _slim(data):
    if not data.starts_with(holders.WHEEL_MAGIC):
        for _ in chunks_of(Slimmer([DEVICE.target]).rewrite(data)):
            pass
