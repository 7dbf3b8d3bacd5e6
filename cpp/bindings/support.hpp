// What every binding needs: views of NumPy arrays, and a way to run a kernel without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "common/execution.hpp"
#include "common/views.hpp"

namespace varilens::bindings {

namespace py = pybind11;

// As an argument, it copies whatever is not contiguous, aligned and of type T.
template <class T>
using Array =
    py::array_t<T, py::array::c_style | py::array::forcecast | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

template <class T>
std::span<const T> vector_view(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::span<T> output_vector(Array<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

template <class T>
MatrixView<const T> matrix_view(const Array<T>& array) {
  require(array.ndim() == 2, "expected a two-dimensional array");
  return {array.data(), array.shape(0), array.shape(1)};
}

template <class T>
MatrixView<T> output_matrix(Array<T>& array) {
  return {array.mutable_data(), array.shape(0), array.shape(1)};
}

// Hands a kernel's result to NumPy without copying it.
template <class Values>
auto to_array(Values values) {
  using T = std::remove_pointer_t<decltype(values.data())>;
  auto owned = std::make_unique<Values>(std::move(values));
  const py::capsule owner(owned.get(), [](void* held) { delete static_cast<Values*>(held); });
  const Values* held = owned.release();
  return Array<T>(static_cast<py::ssize_t>(held->size()), held->data(), owner);
}

// Returns kernel(execution), run with the GIL released. Ctrl-C interrupts it, and `progress`, unless it
// is None, is called now and then with the work done so far.
template <class Kernel>
auto run_kernel(int threads, py::handle progress, const Kernel& kernel) {
  Execution execution(threads, [progress](Index done) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!progress.is_none()) progress(done);
  });
  const py::gil_scoped_release unlocked;
  return kernel(execution);
}

template <class Kernel>
auto run_kernel(int threads, const Kernel& kernel) {
  return run_kernel(threads, Py_None, kernel);
}

// Each binding file defines one static Topic, which becomes the module varilens._core.<name>.
struct Topic {
  const char* name;
  void (*bind)(py::module_&);

  Topic(const char* topic_name, void (*binder)(py::module_&)) : name(topic_name), bind(binder) {
    all().push_back(this);
  }

  static std::vector<const Topic*>& all() {
    static std::vector<const Topic*> topics;
    return topics;
  }
};

}  // namespace varilens::bindings

// pybind11's own caster makes an empty array and asks NumPy to convert, even for an argument that is ready.
// That would be most of the time of a call on one point.
template <class T>
struct pybind11::detail::pyobject_caster<varilens::bindings::Array<T>> {
  using type = varilens::bindings::Array<T>;
  PYBIND11_TYPE_CASTER(type, handle_type_name<type>::name);

  pyobject_caster() : value(reinterpret_steal<type>(handle())) {}

  bool load(handle source, bool convert) {
    if (type::check_(source) && check_flags(source.ptr(), npy_api::NPY_ARRAY_ALIGNED_)) {
      value = reinterpret_borrow<type>(source);
    } else if (convert) {
      try {
        value = type(reinterpret_borrow<object>(source));
      } catch (const error_already_set& error) {
        if (error.matches(PyExc_MemoryError)) throw;
      }
    }
    return static_cast<bool>(value);
  }

  static handle cast(const handle& source, return_value_policy, handle) { return source.inc_ref(); }
};
