package main

func Example() {
	main()
	// Output:
	// [{north [{tea 5} {rice 3}]}]
	// [{north [{salt 6} {tea 5}]}]
}
