"""`python -m hillfold` is the `hillfold` command."""

from bsp.cli.launch import main

if __name__ == "__main__":
    main()
