"""`python -m layerwalk`."""

from layerwalk_command import main

if __name__ == "__main__":
    main()
