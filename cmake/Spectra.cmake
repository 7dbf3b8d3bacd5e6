# Spectra is not on PyPI. Take an installed copy, else the system's package mirror, else the upstream release.
set(spectra_version 1.0.1)

# Unpacks libspectra-dev into `root`. Package lists are fetched there too: this needs no root and installs nothing.
function(unpack_spectra_from_apt root)
  find_program(APT_GET apt-get)
  find_program(DPKG_DEB dpkg-deb)
  if(NOT APT_GET OR NOT DPKG_DEB)
    return()
  endif()
  set(state "${root}-apt")
  file(MAKE_DIRECTORY "${state}/lists/partial" "${state}/cache/archives/partial")
  # The system's hooks would try to refresh its own caches.
  file(WRITE "${state}/apt.conf"
       "Dir::State::Lists \"${state}/lists\";\nDir::Cache \"${state}/cache\";\nAcquire::Languages \"none\";\n"
       "#clear APT::Update;\n")
  set(quietly WORKING_DIRECTORY "${state}" TIMEOUT 120 OUTPUT_QUIET ERROR_QUIET)
  execute_process(COMMAND "${APT_GET}" -c apt.conf update ${quietly})
  execute_process(COMMAND "${APT_GET}" -c apt.conf download libspectra-dev ${quietly})
  file(GLOB package "${state}/libspectra-dev_${spectra_version}-*.deb")
  if(package)
    execute_process(COMMAND "${DPKG_DEB}" --extract "${package}" "${root}" COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(REMOVE_RECURSE "${state}")
endfunction()

find_package(spectra ${spectra_version} EXACT CONFIG QUIET)
if(spectra_FOUND)
  return()
endif()

set(spectra_include "${CMAKE_BINARY_DIR}/spectra/usr/include")
if(NOT EXISTS "${spectra_include}")
  unpack_spectra_from_apt("${CMAKE_BINARY_DIR}/spectra")
endif()
if(NOT EXISTS "${spectra_include}")
  include(FetchContent)
  FetchContent_Declare(
    spectra
    URL https://github.com/yixuan/spectra/archive/refs/tags/v${spectra_version}.tar.gz
    URL_HASH SHA256=919e3fbc8c539a321fd5a0766966922b7637cc52eb50a969241a997c733789f3
    SOURCE_SUBDIR include) # holds no CMakeLists.txt, so Spectra's own build is not run
  FetchContent_MakeAvailable(spectra)
  set(spectra_include "${spectra_SOURCE_DIR}/include")
endif()
message(STATUS "Spectra ${spectra_version}: ${spectra_include}")
add_library(Spectra::Spectra INTERFACE IMPORTED)
target_include_directories(Spectra::Spectra INTERFACE "${spectra_include}")
