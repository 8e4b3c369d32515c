from solq_cli.main import main

main()
