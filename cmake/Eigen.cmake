# Eigen comes from the build requirement cmeel-eigen, never from the system, so every build has the same version.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.metadata import distribution; print(distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE cmeel_prefix
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(Eigen3 3.4.1 EXACT CONFIG REQUIRED PATHS "${cmeel_prefix}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
