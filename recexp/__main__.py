from recexp.cli.app import main

main()
