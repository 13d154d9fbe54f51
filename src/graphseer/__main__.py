from graphseer.cli import main

main()
