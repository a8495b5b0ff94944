"""What the mapping needs to know of a device. A back end subclasses `Device` to change how code is realised."""

from dataclasses import dataclass

from lanewise import ir
from lanewise.gpu.instructions import MatrixInstruction


@dataclass(frozen=True)
class Device:
    """A group of threads shares memory and barriers; its sub-groups can also exchange values directly."""

    subgroup: int = 32
    group: int = 128  # the threads of a group, where the code leaves the choice
    largest_group: int = 512
    threads: int = 1 << 18  # about as many as it takes to fill a large card
    elements_per_thread: int = 8  # of an elementwise kernel
    widths: tuple[int, ...] = (8, 4, 2, 1)  # one variant for each, in elements a thread
    # The threads that make one wide access together. With 1, a thread's elements are neighbours. With n, the access
    # names the first element of all n threads, and thread t of them gets the elements t, t + n, t + 2n, ...
    interleave: int = 1
    elements_per_round: int = 16  # the most that a thread takes at once in the variant that has no wide access
    fewest_alone: int | None = None  # from so many results on, each thread combines the slices of its own
    copies_ahead: bool = False  # from global to shared memory, with no registers and no waiting
    matrix_instructions: tuple[MatrixInstruction, ...] = ()  # the best first

    def widest(self, dtype: ir.Type, stored: bool) -> int:
        """The most elements that a thread moves in one access."""
        return 16 // dtype.itemsize

    def stream_width(self, access: ir.Load | ir.Store, loop: ir.For, stored: bool) -> int:
        """The most for one access that is contiguous along `loop`."""
        return self.widest(access.buffer.dtype, stored)

    def alignment(self, dtype: ir.Type, width: int, stored: bool) -> int:
        """What the address of a wide access must be a multiple of, in bytes."""
        return width * dtype.itemsize
