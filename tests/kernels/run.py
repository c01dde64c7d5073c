"""Boots Debian's kernels under QEMU, and checks the probe on each. Usage: run.py [NAME...]"""

import subprocess
import sys

from image import MACHINES, ROOT, Archive, initramfs

CACHE = ROOT / "build/kernels"
KERNELS = {
    "6.1": ("bookworm", "amd64", ""),
    "6.1-preempt": ("bookworm", "amd64", "preempt=full"),
    "6.1-arm64": ("bookworm", "arm64", ""),
    "6.12": ("trixie", "amd64", ""),
    "newest": ("trixie-backports", "amd64", ""),
}
BOARDS = {
    "amd64": (["-cpu", "max"], "ttyS0"),
    "arm64": (["-machine", "virt", "-cpu", "cortex-a76"], "ttyAMA0"),
}


def passes(name):
    suite, architecture, options = KERNELS[name]
    kernel = Archive(CACHE, suite, architecture).kernel(f"linux-image-{architecture}")
    board, console = BOARDS[architecture]
    command = [
        f"qemu-system-{MACHINES[architecture]}",
        *[
            "-accel",
            "tcg,thread=single",
            "-smp",
            "2",
            "-m",
            "2G",
            "-nic",
            "none",
            "-nographic",
            "-no-reboot",
        ],
        *[*board, "-kernel", kernel, "-initrd", initramfs(CACHE, architecture)],
        *["-append", f"console={console} quiet panic=-1 {options}"],
    ]
    print(f"{name}: {kernel.name} {options}", flush=True)
    said = subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=1200)
    lines = said.decode(errors="replace").splitlines()
    has_passed = "PASSED" in lines
    shown = [line for line in lines if not has_passed or line.startswith(("calls made", "PASSED"))]
    print(*(f"    {line}" for line in shown[-40:] if line.isprintable()), sep="\n", flush=True)
    return has_passed


if __name__ == "__main__":
    if failed := [name for name in sys.argv[1:] or KERNELS if not passes(name)]:
        sys.exit(f"failed on {', '.join(failed)}")
