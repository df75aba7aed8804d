from umat_surrogate.cli.main import main

main()
