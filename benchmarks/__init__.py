"""Timings (`python -m benchmarks`) and slow studies of accuracy (`python -m benchmarks.study_<name>`)."""
