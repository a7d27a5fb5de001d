"""A pretend accelerator. Its tensors hold CPU data, and obey CUDA's rules on devices.

Registering it changes torch for good, so it needs a process of its own.
"""

import collections
import contextlib
import sys

import torch
import torch._dynamo  # It must meet the real torch.Generator.
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        pass


backend_registration._setup_privateuseone_for_python_backend("gpu", Backend())
GPU, CPU, aten = torch.device("gpu", 0), torch.device("cpu"), torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
RealGenerator = torch.Generator

# How often each line of hiergen did something that a real accelerator would mind.
syncs, doubles, unordered_sums = (collections.Counter() for _ in range(3))
operations = collections.Counter()
generators = []


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        with torch.inference_mode(held.is_inference()):
            self = torch.Tensor._make_wrapper_subclass(
                cls,
                held.shape,
                held.stride(),
                held.storage_offset(),
                dtype=held.dtype,
                device=GPU,
            )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})

    def tolist(self):
        syncs[caller()] += 1
        return self.held.tolist()

    def numpy(self, **_):
        raise TypeError("can't convert gpu:0 device type tensor to numpy")

    def __repr__(self):
        return f"OnGpu({self.held!r})"


class Mode(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return run(function, args, kwargs or {})


def caller():
    frame = sys._getframe(1)
    while frame and not frame.f_globals["__name__"].startswith("hiergen"):
        frame = frame.f_back
    return f"{frame.f_globals['__name__']}:{frame.f_lineno}" if frame else "?"


def run(function, args, kwargs):
    tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
    devices = (a for a in (kwargs.get("device"), *args) if isinstance(a, torch.device))
    asked = next(devices, None)
    reads_gpu = any(isinstance(tensor, OnGpu) for tensor in tensors)
    if not reads_gpu and (asked is None or asked.type != "gpu"):
        return function(*args, **kwargs)
    # Inference mode hands over composites such as `to` and `linear` whole.
    if function.has_kernel_for_dispatch_key(COMPOSITE):
        if function is aten._has_compatible_shallow_copy_type.default:
            return False
        with Mode():
            return function._op_dk(COMPOSITE, *args, **kwargs)
    mutates, operation = function._schema.is_mutable, function.overloadpacket
    writes_cpu = mutates and type(args[0]) in (torch.Tensor, torch.nn.Parameter)
    writes_cpu = writes_cpu and args[0].device == CPU
    if reads_gpu and operation is not aten.copy_:
        refuse_mixed_devices(function, args, tensors, writes_cpu)
    generator = kwargs.get("generator")
    if generator is not None and all(generator._cdata != g._cdata for g in generators):
        raise RuntimeError(f"{function}: Expected a 'gpu' generator, but found 'cpu'")
    to_gpu = asked is None or asked.type == "gpu"
    if operation is aten._local_scalar_dense or not to_gpu or writes_cpu:
        syncs[caller()] += 1
    if operation in (aten.index_add, aten.index_add_):
        repeats = len(args[2].held.unique()) < len(args[2])
        if repeats and not torch.are_deterministic_algorithms_enabled():
            unordered_sums[caller()] += 1
    operations[operation.__name__] += 1
    owners = {id(unwrap(tensor)): tensor for tensor in tensors} if mutates else {}

    def wrap(value):
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) in owners:
            return with_layout_of(value, owners[id(value)])
        if to_gpu and value.dtype == torch.float64:
            doubles[caller()] += 1
        return OnGpu(value) if to_gpu else value

    return tree_map(wrap, function(*tree_map(unwrap, args), **tree_map(unwrap, kwargs)))


def refuse_mixed_devices(function, args, tensors, writes_cpu):
    on_cpu = [t for t in tensors if not isinstance(t, OnGpu) and t.ndim]
    if function.overloadpacket in INDEXING and isinstance(args[0], OnGpu):
        on_cpu = [t for t in on_cpu if all(t is not index for index in args[1])]
    if on_cpu or writes_cpu:
        raise RuntimeError(f"{function}: Expected all tensors to be on the same device")


def unwrap(value):
    if isinstance(value, torch.device):
        return CPU
    return value.held if isinstance(value, OnGpu) else value


def with_layout_of(held, owner):
    """After `squeeze_`, `t_` and the like, a wrapper must follow what it holds."""
    layout = held.shape, held.stride()
    if isinstance(owner, OnGpu) and (owner.shape, owner.stride()) != layout:
        with torch.utils._mode_utils.no_dispatch():
            before = torch._C._meta_in_tls_dispatch_include()
            torch._C._set_meta_in_tls_dispatch_include(True)
            owner.as_strided_(*layout, held.storage_offset())
            torch._C._set_meta_in_tls_dispatch_include(before)
    return owner


class Generators(type):
    def __instancecheck__(cls, value):
        return isinstance(value, RealGenerator)

    def __call__(cls, device="cpu"):
        generator = RealGenerator()
        if torch.device(device).type == "gpu":
            generators.append(generator)
        return generator


@contextlib.contextmanager
def installed():
    """Within this, hiergen computes on the pretend GPU."""
    from hiergen.runtime.compute import device

    device._best_device = lambda: GPU
    torch.Generator = Generators("Generator", (), {})
    # So that torch.tensor(device=) and x[list] go through the mode.
    torch._C._set_only_lift_cpu_tensors(True)
    # So that `.to()` keeps each Parameter, as on CUDA.
    torch.__future__.set_swap_module_params_on_conversion(True)
    with Mode(), torch.autograd.set_multithreading_enabled(False):
        yield
