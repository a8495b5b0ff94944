// Checks the arguments of a kernel's call from Python, and works out its sizes from the arrays.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace lw_python {
namespace {

namespace py = pybind11;

struct Refusal : std::runtime_error {
    int status;  // 0 if the kernel was never reached
    explicit Refusal(const std::string& message, int code = 0) : std::runtime_error(message), status(code) {}
};

// An extent or a stride of a buffer, as an expression of the sizes.
struct Formula {
    const char* text;
    std::vector<int> sizes, linear;  // those that it reads, and those of them that it is linear in
    int64_t (*value)(const int64_t* sizes);
};

struct Buffer {
    const char* name;
    const char* dtype;  // NumPy's name
    bool is_output;
    std::vector<Formula> shape, strides;
};

struct Size {
    const char* name;
    std::optional<int64_t> bound;  // the value that it was compiled for
};

inline std::string shown(py::handle value) { return py::str(value).cast<std::string>(); }

// What is used of NumPy and of the package's Python files. These references are never given back.
struct Runtime {
    py::handle ndarray, generic, complexes, unfit, check_value, numpy_array, announce_write, orphaned, without_pools;

    void load(const std::string& package) {
        const auto find = [](const std::string& module, const char* name) {
            return py::object(py::module_::import(module.c_str()).attr(name)).release();
        };
        ndarray = find("numpy", "ndarray");
        generic = find("numpy", "generic");
        complexes = find("numpy", "complexfloating");
        unfit = find(package + ".meaning", "Unfit");
        check_value = find(package + ".meaning", "check_value");
        numpy_array = find(package + ".meaning", "numpy_array");
        announce_write = find(package + ".meaning", "announce_write");
        orphaned = find(package + ".openmp", "orphaned");
        without_pools = find(package + ".openmp", "without_pools");
    }
} runtime;

inline bool is_plain_array(py::handle value) { return py::type::handle_of(value).is(runtime.ndarray); }

// Calls a function of meaning.py, and puts the argument's name in a refusal.
inline py::object about(const char* name, py::handle step, py::handle value) {
    try {
        return step(value);
    } catch (const py::error_already_set& error) {
        if (!error.matches(runtime.unfit)) throw;
        throw Refusal(std::string(name) + ": " + shown(error.value()));
    }
}

template <class T>
T scalar(const char* name, const char* dtype, py::handle value) {
    const bool is_builtin = PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr());
    if (!is_builtin && !py::isinstance(value, runtime.generic)) about(name, runtime.check_value, value);
    const bool is_real = std::is_floating_point_v<T> && (is_builtin || !py::isinstance(value, runtime.complexes));
    try {
        if constexpr (std::is_same_v<T, bool>) {
            if (py::isinstance(value, py::dtype::of<bool>().attr("type"))) return value.cast<T>();
            if (const auto bit = scalar<uint8_t>(name, dtype, value); bit < 2) return bit;
        } else if (is_real || PyIndex_Check(value.ptr())) {
            return value.cast<T>();
        }
    } catch (const py::cast_error&) {
    }
    throw Refusal(std::string(name) + " = " + shown(py::repr(value)) + " does not fit " + dtype);
}

// The array's own memory, never a copy.
inline py::array shared(const Buffer& buffer, py::handle value) {
    if (is_plain_array(value)) return py::reinterpret_borrow<py::array>(value);
    const std::string name = buffer.name;
    if (!py::isinstance<py::array>(value) && !py::hasattr(value, "__dlpack__"))
        throw Refusal(name + " must be a NumPy array or have __dlpack__, but is a " + Py_TYPE(value.ptr())->tp_name);
    try {
        return about(buffer.name, runtime.numpy_array, value);
    } catch (const py::error_already_set& error) {
        throw Refusal(name + " cannot be shared through DLPack: " + shown(error.value()));
    }
}

template <class Item, class Show>
std::string listed(const Item* items, size_t count, Show show) {
    std::string text = "[";
    for (size_t at = 0; at < count; ++at) text += (at ? ", " : "") + std::string(show(items[at]));
    return text + "]";
}

template <size_t BufferCount, size_t SizeCount>
class Call {
public:
    std::array<int64_t, SizeCount> sizes{};

    Call(const std::array<Buffer, BufferCount>& buffers, const std::array<Size, SizeCount>& declared,
         const std::array<py::handle, BufferCount>& values, const std::array<py::handle, SizeCount>& stated)
        : buffers(buffers), declared(declared), values(values) {
        for (size_t at = 0; at < BufferCount; ++at) take(at, values[at]);
        for (size_t at = 0; at < SizeCount; ++at) {
            const auto& [name, bound] = declared[at];
            known[at] = bound || !stated[at].is_none();
            sizes[at] = stated[at].is_none() ? bound.value_or(0) : scalar<int64_t>(name, "i64", stated[at]);
        }
        // Extents say most. A stride that the array never takes may be anything, so it is asked last.
        while (learn(Clue::extent) || learn(Clue::stride) || learn(Clue::idle_stride)) {}
        for (size_t at = 0; at < SizeCount; ++at)
            if (!known[at])
                throw Refusal(std::string("the arrays do not tell ") + declared[at].name + "; pass it by name");
        for (size_t at = 0; at < BufferCount; ++at) check_layout(buffers[at], *arrays[at]);
    }

    template <class Pointer>
    Pointer data(size_t at) const { return static_cast<Pointer>(const_cast<void*>(arrays[at]->data())); }

    // Gives the kernel's status. Other threads may run meanwhile.
    template <class Kernel>
    int32_t run(Kernel kernel) const {
        for (size_t at = 0; at < BufferCount; ++at)
            if (buffers[at].is_output && !is_plain_array(values[at]))
                about(buffers[at].name, runtime.announce_write, values[at]);
        const auto released = [&] {
            const py::gil_scoped_release others_may_run;
            return kernel();
        };
        if (!PyDict_Size(runtime.orphaned.ptr())) return released();
        const py::object unpooled = runtime.without_pools();
        unpooled.attr("__enter__")();
        const int32_t status = released();
        unpooled.attr("__exit__")(py::none(), py::none(), py::none());
        return status;
    }

private:
    enum class Clue { extent, stride, idle_stride };

    const std::array<Buffer, BufferCount>& buffers;
    const std::array<Size, SizeCount>& declared;
    const std::array<py::handle, BufferCount> values;
    std::array<std::optional<py::array>, BufferCount> arrays;
    std::array<bool, SizeCount> known{};

    static bool stride_counts(const py::array& array, size_t axis) { return array.shape(axis) > 1 && array.size(); }

    void take(size_t at, py::handle value) {
        // The last dtype that passed, kept alive: spelling one out takes longer than the rest of a call.
        static std::array<py::handle, BufferCount> passed;
        const Buffer& buffer = buffers[at];
        py::array& array = arrays[at].emplace(shared(buffer, value));
        // A signature gives a buffer of rank 0 the shape [1].
        if (!array.ndim() && formulas(buffer.shape) == "[1]") array = array.attr("reshape")(1);
        const auto refuse = [&](const std::string& why) { throw Refusal(buffer.name + why); };
        if (py::dtype dtype = array.dtype(); !dtype.is(passed[at])) {
            if (shown(dtype) != buffer.dtype)
                refuse(" must hold " + std::string(buffer.dtype) + ", not " + shown(dtype));
            passed[at].dec_ref();
            passed[at] = dtype.release();
        }
        if (size_t(array.ndim()) != buffer.shape.size())
            refuse(" must have shape " + formulas(buffer.shape) + ", not " + numbers(array.shape(), array.ndim(), 1));
        if (buffer.is_output && !array.writeable()) refuse(" is written by the kernel, but the array is read-only");
        if (uintptr_t(array.data()) % array.itemsize() && array.size()) refuse(" is not aligned to its elements");
    }

    bool learn(Clue clue) {
        for (size_t at = 0; at < BufferCount; ++at) {
            const py::array& array = *arrays[at];
            int64_t dense = 1;
            for (size_t axis = array.ndim(); axis-- > 0; dense *= array.shape(axis)) {
                const int64_t step = array.strides(axis) / array.itemsize();
                const Formula &extent = buffers[at].shape[axis], &stride = buffers[at].strides[axis];
                if (clue == Clue::extent && solve(extent, array.shape(axis))) return true;
                if (clue == Clue::stride && stride_counts(array, axis) && solve(stride, step)) return true;
                if (clue == Clue::idle_stride && solve(stride, step > 0 ? step : dense)) return true;
            }
        }
        return false;
    }

    // Finds the formula's one unknown size, if it is linear in that. The layouts are checked afterwards.
    bool solve(const Formula& formula, int64_t value) {
        int unknown = -1;
        for (const int size : formula.sizes) {
            if (known[size]) continue;
            if (unknown >= 0) return false;
            unknown = size;
        }
        if (!std::count(formula.linear.begin(), formula.linear.end(), unknown)) return false;
        const auto at = [&](int64_t size) { return sizes[unknown] = size, uint64_t(formula.value(sizes.data())); };
        const uint64_t base = at(0);
        const int64_t slope = int64_t(at(1) - base), rise = int64_t(value - base);
        if (slope == 0 || rise == INT64_MIN) return false;
        sizes[unknown] = rise / slope;
        return known[unknown] = true;
    }

    void check_layout(const Buffer& buffer, const py::array& array) const {
        const size_t rank = buffer.shape.size();
        for (size_t axis = 0; axis < rank; ++axis)
            if (buffer.shape[axis].value(sizes.data()) != array.shape(axis))
                misfit(buffer, "shape", buffer.shape, numbers(array.shape(), rank, 1));
        for (size_t axis = 0; axis < rank; ++axis) {
            const int64_t bytes = array.strides(axis), item = array.itemsize();
            const bool fits = bytes % item == 0 && buffer.strides[axis].value(sizes.data()) == bytes / item;
            if (stride_counts(array, axis) && !fits)
                misfit(buffer, "element strides", buffer.strides, numbers(array.strides(), rank, item));
        }
    }

    void misfit(const Buffer& buffer, const char* what, const std::vector<Formula>& wanted, std::string found) const {
        std::string message = std::string(buffer.name) + " must have " + what + " " + formulas(wanted);
        for (size_t at = 0; at < SizeCount; ++at)
            message += std::string(at ? ", " : ", where ") + declared[at].name + " = " + std::to_string(sizes[at]);
        throw Refusal(message + ", but has " + found);
    }

    static std::string formulas(const std::vector<Formula>& all) {
        return listed(all.data(), all.size(), [](const Formula& formula) { return formula.text; });
    }

    static std::string numbers(const py::ssize_t* all, size_t count, int64_t unit) {
        return listed(all, count, [&](int64_t n) {
            return n % unit ? std::to_string(double(n) / unit) : std::to_string(n / unit);
        });
    }
};

// Raises a Refusal as the module's KernelError.
inline void add_kernel_error(py::module_& module) {
    static const py::handle type = py::exception<Refusal>(module, "KernelError").release();
    py::register_local_exception_translator([](std::exception_ptr thrown) {
        try {
            std::rethrow_exception(thrown);
        } catch (const Refusal& refusal) {
            const py::object error = type(refusal.what());
            error.attr("status") = refusal.status ? py::cast(refusal.status) : py::object(py::none());
            PyErr_SetObject(type.ptr(), error.ptr());
        }
    });
}

}  // namespace
}  // namespace lw_python
