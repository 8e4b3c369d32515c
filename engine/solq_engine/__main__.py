from solq_engine.process import main

if __name__ == "__main__":
    main()
