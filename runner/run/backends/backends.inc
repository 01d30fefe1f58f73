// BACKEND(name) stands for name_backend() in name.cpp.
BACKEND(sim)
BACKEND(host)
BACKEND(cuda)
BACKEND(nccl)
BACKEND(torch)
BACKEND(torchrun)
