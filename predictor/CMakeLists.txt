file(GLOB sources CONFIGURE_DEPENDS *.cpp base/*.cpp spec/*.cpp space/*.cpp network/*.cpp)
foretune_library(predictor ${sources})
set_source_files_properties(network/vector_code.cpp PROPERTIES COMPILE_OPTIONS "-ffp-contract=fast;-Wno-psabi;-Wno-ignored-attributes")
