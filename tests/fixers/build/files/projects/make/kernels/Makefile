TARGETS = -gencode arch=compute_35,code=sm_35 \
          -gencode arch=compute_61,code=sm_61

factor.o: factor.cu
	nvcc $(TARGETS) -Xcompiler -fPIC -c $< -o $@
