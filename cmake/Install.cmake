# What `cmake --install`, CPack and the Python wheel hold. Nothing in it names the prefix, so it can be moved.
#
#   bin/foretune        a link to the command
#   libexec/foretune    the command, foretune::tuner, their helpers, and the libraries that they need beyond the C and C++ ones
#   share/foretune      the built-in kernels' sources, models and measurements

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(programs libexec/foretune)
set(data share/foretune)

if(NOT SKBUILD)
  set(libraries foretune_predictor foretune_c)
  install(DIRECTORY predictor/include/ TYPE INCLUDE)
  if(TARGET foretune_kernels)
    list(APPEND libraries foretune_spec_reader foretune_kernels)
    file(GLOB folders kernels/include kernels/*/include)
    list(TRANSFORM folders APPEND /)
    install(DIRECTORY ${folders} TYPE INCLUDE)
  endif()
  install(TARGETS ${libraries} EXPORT foretune INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  if(TARGET foretune_tuner)
    install(DIRECTORY collector/include/ tuner/include/ TYPE INCLUDE)
  endif()
  set(package ${CMAKE_INSTALL_LIBDIR}/cmake/foretune)
  install(EXPORT foretune NAMESPACE foretune:: FILE foretune-targets.cmake DESTINATION ${package})
  configure_package_config_file(cmake/foretune-config.cmake.in foretune-config.cmake INSTALL_DESTINATION ${package} PATH_VARS data)
  write_basic_package_version_file(foretune-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/foretune-config.cmake ${PROJECT_BINARY_DIR}/foretune-config-version.cmake
                cmake/EmbedModel.cmake DESTINATION ${package})

  file(RELATIVE_PATH pc_to_prefix /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
  configure_file(cmake/foretune.pc.in foretune.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/foretune.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install(DIRECTORY docs examples TYPE DOC)
  install(FILES README.md TYPE DOC)
endif()
install(DIRECTORY kernels/ DESTINATION ${data}/kernels FILES_MATCHING
        PATTERN *.ftm PATTERN *.toml PATTERN *.cu PATTERN *.cuh REGEX "/(include|compile|launch|vendor)$" EXCLUDE)

if(FORETUNE_TOOLS)
  set_target_properties(foretune_tuner PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS foretune_tuner EXPORT foretune LIBRARY DESTINATION ${programs} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  set(installed foretune)
  foreach(optional foretune-train foretune-bench)
    if(TARGET ${optional})
      list(APPEND installed ${optional})
    endif()
  endforeach()
  if(SKBUILD)
    list(APPEND installed foretune-python)
  endif()
  set_target_properties(${installed} PROPERTIES INSTALL_RPATH "$ORIGIN;${FORETUNE_CUDA_ROOT}/lib64;${FORETUNE_CUDA_ROOT}/lib")
  if(SKBUILD AND TARGET foretune-bench) # NVIDIA's wheels, which PyTorch installs, lie beside this one
    set_property(TARGET foretune-bench APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../../../nvidia/cudnn/lib" "$ORIGIN/../../../nvidia/cu13/lib")
  endif()
  if(FORETUNE_TORCH_LIBRARIES) # first, because its C++ library may be newer than the system's
    set_target_properties(foretune-train PROPERTIES INSTALL_RPATH "${FORETUNE_TORCH_LIBRARIES};$ORIGIN")
  endif()
  install(TARGETS ${installed} RUNTIME DESTINATION ${programs} LIBRARY DESTINATION ${programs})
  install(FILES ${PROJECT_BINARY_DIR}/foretune-ray-collect.py DESTINATION ${programs})
  install(DIRECTORY ${PROJECT_BINARY_DIR}/foretune-peers DESTINATION ${programs} FILES_MATCHING PATTERN *.py PATTERN *.cu)
  install(DIRECTORY datasets/shipped/ DESTINATION ${data}/datasets)
  install(CODE "
    file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:foretune_tuner> RESOLVED_DEPENDENCIES_VAR needed
         PRE_INCLUDE_REGEXES \"^lib(fmt|sqlite3|zstd|z|lzma|bz2|icu[a-z0-9]*)\\\\.so\" PRE_EXCLUDE_REGEXES .)
    foreach(library IN LISTS needed)
      file(REAL_PATH \${library} real)
      cmake_path(GET library FILENAME name)
      file(INSTALL \${real} DESTINATION \${CMAKE_INSTALL_PREFIX}/${programs} RENAME \${name})
    endforeach()")
  if(NOT SKBUILD)
    file(CREATE_LINK ../${programs}/foretune ${PROJECT_BINARY_DIR}/foretune-link SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/foretune-link DESTINATION bin RENAME foretune)
  endif()
endif()

# LibTorch's C++ interface changes with each release, so a wheel leaves the file that uses it to be compiled against
# the PyTorch that it finds.
if(SKBUILD)
  install(PROGRAMS python/foretune-train DESTINATION ${programs})
  install(DIRECTORY model predictor DESTINATION ${data}/trainer FILES_MATCHING PATTERN *.hpp REGEX "/model/torch/.*\\.cpp$")
  install(TARGETS foretune-trainer LIBRARY DESTINATION ${programs})
  set_target_properties(foretune-trainer PROPERTIES INSTALL_RPATH "$ORIGIN")
elseif(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_VENDOR foretune)
  set(CPACK_PACKAGE_CONTACT foretune)
  include(CPack)
endif()
