CUDA := $(dir $(shell which nvcc))..
include flags.mk

libthrice.so: thrice.cpp kernels
	$(CXX) $(CXXFLAGS) $< kernels/factor.o -shared -o $@ -L$(TORCH)/lib -lcaffe2 -lc10 -L$(CUDA)/lib64 -lcudart

kernels:
	$(MAKE) -C kernels

.PHONY: kernels
