"""`python -m hiergen.cli`, which is the form that torchrun takes."""

from .main import main

main()
