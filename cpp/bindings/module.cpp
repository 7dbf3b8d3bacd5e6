// The extension module of one instruction-set level.
#include "bindings/support.hpp"

PYBIND11_MODULE(VARILENS_MODULE, module) {
  pybind11::dict topics;
  for (const auto* topic : varilens::bindings::Topic::all()) {
    auto submodule = module.def_submodule(topic->name);
    topic->bind(submodule);
    topics[topic->name] = submodule;
  }
  module.attr("topics") = topics;
}
