"""OpenCL C 1.2 sources, compiled at run time. layout.cl describes the buffers."""
