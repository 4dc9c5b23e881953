PYTHON ?= python
TORCH := $(shell $(PYTHON) -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])")
CXXFLAGS := -std=c++11 -fPIC \
	-D_GLIBCXX_USE_CXX11_ABI=0 -I$(TORCH)/include
