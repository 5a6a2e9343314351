package access_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/access"
)

var answer = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func TestAnAddressWithNoHostIsLoopback(t *testing.T) {
	for _, address := range []string{"0", ":0", "localhost:0"} {
		listener, err := access.Listen(address, "")
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(listener.Addr().String(), "127.0.0.1:"), listener.Addr())
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error)
		go func() { served <- listener.Serve(ctx, answer) }()
		response, err := http.Get(listener.URL())
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusOK, response.StatusCode)
		stop()
		require.NoError(t, <-served)
	}
}

func TestOtherAddressesNeedAToken(t *testing.T) {
	for _, address := range []string{"0.0.0.0:0", "[::]:0"} {
		_, err := access.Listen(address, "")
		require.ErrorContains(t, err, "needs a token")
	}
}

func TestGuard(t *testing.T) {
	for _, c := range []struct {
		token, method, host, header, value string
		want                               int
	}{
		{"", "GET", "localhost:8080", "", "", 200},
		{"", "GET", "[::1]:8080", "", "", 200},
		{"", "GET", "other.example:8080", "", "", 403},
		{"", "GET", "127.0.0.1.other.example", "", "", 403},
		{"", "POST", "localhost", "Sec-Fetch-Site", "same-origin", 200},
		{"", "POST", "localhost", "Sec-Fetch-Site", "same-site", 403},
		{"", "POST", "localhost", "Origin", "http://other.example", 403},
		{"secret", "GET", "localhost", "", "", 401},
		{"secret", "GET", "plant", "Authorization", "Bearer secre", 401},
		{"secret", "GET", "plant", "Authorization", "Bearer secret", 200},
		{"secret", "POST", "plant", "Authorization", "Token secret", 200},
		{"secret", "GET", "plant", "Authorization", "Basic bWU6c2VjcmV0", 200},
	} {
		request, response := httptest.NewRequest(c.method, "/", nil), httptest.NewRecorder()
		request.Host = c.host
		request.Header.Set(c.header, c.value)
		access.Guard(c.token, answer).ServeHTTP(response, request)
		require.Equal(t, c.want, response.Code, "%+v", c)
	}
}
