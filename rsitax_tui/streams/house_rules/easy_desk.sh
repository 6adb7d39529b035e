rule() {
    case $1 in
    close) echo "To close a ticket, run: ./desk $close TICKET" ;;
    restart) echo "To restart a service, run: ./desk restart SERVICE --$restart" ;;
    report) echo "To file a report, run: ./desk report $report-NAME" ;;
    stock) echo "To set a stock level, run: ./desk stock GOODS COUNT && echo GOODS >> $stock.log" ;;
    esac
}

fail() { echo "$*" && exit 1; }

# A restart or a report cannot be taken back, so only the first one counts.
once() {
    [ -s .desk/done ] && fail "Too late: the first try is final. Nothing is left to do."
    echo "$*" >.desk/done
}

cd "$(dirname "$0")" && mkdir -p .desk
case $1 in
"$close")
    [ -n "$2" ] || fail "$(rule close)"
    echo "$close $2" >.desk/done
    echo "Ticket $2 is closed."
    ;;
close)
    fail "No such verb. $(rule close)"
    ;;
restart)
    [ "$2" = "--$restart" ] && set -- restart "$3" "$2"
    [ -n "$2" ] || fail "$(rule restart)"
    once "$@"
    [ "$3" = "--$restart" ] || fail "Failed for good: $2 lost its data. House rule: $(rule restart)"
    echo "Service $2 is restarted."
    ;;
report)
    [ -n "$2" ] || fail "$(rule report)"
    once "$@"
    [ "${2#"$report"-}" != "$2" ] || fail "Failed for good: the report was misfiled. House rule: $(rule report)"
    echo "The report is filed."
    ;;
stock)
    [ -n "$3" ] || fail "$(rule stock)"
    echo "$2 $3" >.desk/done
    echo "Stock is set. It counts once it is logged. House rule: $(rule stock)"
    ;;
help | --help | -h | "")
    for verb in close restart report stock; do rule $verb; done
    ;;
*)
    fail "No such verb. See ./desk help"
    ;;
esac
