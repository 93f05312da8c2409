from fraudline.cli.app import main

main()
