"""The Python part of Faultline's probe and injector, for an unmodified PyTorch job.

It needs only the standard library and the job's own PyTorch. It keeps no statistics: each
call, wait and step goes straight to the C++ probe in libnccl-profiler-faultline.so.
"""
