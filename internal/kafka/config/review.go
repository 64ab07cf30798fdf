package config

import "fmt"

// Review judges a property by its name, before any client sees it. It fails for one that Apply
// would refuse, and says why one would have no effect.
func Review(name, value string) (idle string, err error) {
	main := mainName(name)
	if !isKnown(main) {
		return "", unknownError(Property{Name: name, Value: "hidden", Origin: "the Kafka client"}, nil)
	}
	if why := whyUnsupported(main); why != "" && value != "" {
		return "", fmt.Errorf("%s, and a security setting is never ignored", why)
	}
	return whyIdle(main, value), nil
}
