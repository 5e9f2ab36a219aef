from rvefactory.cli import main

main()
