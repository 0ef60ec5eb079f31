// gomemcache; see __init__.py. It takes a weight as a server listed that many times.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/bradfitz/gomemcache/memcache"
)

func main() {
	prefix, action := os.Args[2], os.Args[4]
	var servers []string
	for _, server := range strings.Split(os.Args[3], ",") {
		parts := strings.Split(server, ":")
		for weight, _ := strconv.Atoi(parts[2]); weight > 0; weight-- {
			servers = append(servers, parts[0]+":"+parts[1])
		}
	}
	cache := memcache.New(servers...)
	for keys := bufio.NewScanner(os.Stdin); keys.Scan(); {
		if action == "set" {
			cache.Set(&memcache.Item{Key: prefix + keys.Text(), Value: []byte("x")})
		} else if item, err := cache.Get(prefix + keys.Text()); err == nil {
			fmt.Println(string(item.Value))
		} else {
			fmt.Println()
		}
	}
}
