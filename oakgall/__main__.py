from oakgall.cli import main

main()
