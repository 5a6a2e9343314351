package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const inspectedTable = "RECORD;time;flow (l/s)\n1;13.03.2024 10:00;1,5\n2;13.03.2024 10:01;\n3;13.03.2024 10:02;2,5\n"

func inspected(t *testing.T, command inspectCommand) string {
	var out bytes.Buffer
	require.NoError(t, command.Run(t.Context(), console{In: strings.NewReader(inspectedTable), Out: &out}))
	return out.String()
}

func TestInspectSaysHowAFileIsRead(t *testing.T) {
	require.JSONEq(t, `{"format": "text parted by semicolons, with decimal commas", "rows": 3, "time_column": "time",
		"first_time": "2024-03-13T10:00:00Z", "last_time": "2024-03-13T10:02:00Z",
		"channels": [{"name": "flow (l/s)", "unit": "l/s", "values": 2, "mean": 2, "min": 1.5, "max": 2.5}],
		"ignored": [{"name": "RECORD", "why": "a row counter"}], "notes": []}`, inspected(t, inspectCommand{Files: []string{"-"}, JSON: true}))
	require.Regexp(t, `flow \(l/s\) +l/s +2 +2 +1.5 +2.5\n`, inspected(t, inspectCommand{Files: []string{"-"}}))
}

func TestRecordKeepsTheRowsBeforeABadLine(t *testing.T) {
	dir := t.TempDir()
	source, target := filepath.Join(dir, "pump.csv"), filepath.Join(dir, "pump.arrow")
	require.NoError(t, os.WriteFile(source, []byte(inspectedTable+"4;5\n"), 0o600))
	record := recordCommand{Files: []string{source}, To: target}
	require.ErrorContains(t, record.Run(t.Context(), console{Err: io.Discard}), "pump.csv: line 5")
	require.Regexp(t, `(?s)a recording\nRows +3\n.*flow \(l/s\) +l/s +2 +2 `, inspected(t, inspectCommand{Files: []string{target}}))

	record.To = source
	require.ErrorContains(t, record.Run(t.Context(), console{Err: io.Discard}), "end its name in .arrow")
	record.Files, record.To = []string{target}, target
	require.ErrorContains(t, record.Run(t.Context(), console{Err: io.Discard}), "would replace an input")
}
