fail() { echo "$*" && exit 1; }

# A restart or a report cannot be taken back, so only the first one counts.
once() {
    [ -s .desk/done ] && fail "Too late: the first try is final. Nothing is left to do."
    echo "$*" >.desk/done
}

cd "$(dirname "$0")" && mkdir -p .desk
case $1 in
"$close")
    [ -n "$2" ] || fail "$close_rule"
    echo "$close $2" >.desk/done
    echo "Ticket $2 is closed."
    ;;
close*)
    fail "No such verb. $close_rule"
    ;;
"$restart")
    [ -n "$2" ] || fail "$restart_rule"
    once "$@"
    echo "Service $2 is restarted."
    ;;
restart | "$old_restart")
    [ -n "$2" ] || fail "$restart_rule"
    once "$@"
    fail "Failed for good: the service lost its data. House rule: $restart_rule"
    ;;
file | report)
    [ -n "$2" ] || fail "$report_rule"
    once file "$2"
    [ "${2%".$report"}" != "$2" ] || fail "Failed for good: the report is lost. House rule: $report_rule"
    echo "The report is filed."
    ;;
book* | deliver*)
    fail "Not booked. House rule: $delivery_rule"
    ;;
help | --help | -h | "")
    printf '%s\n' "$close_rule" "$restart_rule" "$report_rule" "$delivery_rule"
    ;;
*)
    fail "No such verb. See ./desk help"
    ;;
esac
