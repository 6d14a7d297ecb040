from jigcell.cli import main

main()
