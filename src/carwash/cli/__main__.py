from carwash.cli import main

main()
