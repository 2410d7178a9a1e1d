from newsclf.cli.main import main

main()
