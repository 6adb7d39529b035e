usage() {
    echo "To close a ticket: ./desk $close TICKET"
    echo "To restart a service: ./desk restart SERVICE --$restart"
    echo "To order goods: ./desk order $order-GOODS"
    echo "To set a stock level: ./desk stock GOODS COUNT && echo GOODS >> $ledger.log"
    echo "To check a backup's name: ./desk check"
}

need() { [ -n "$1" ] || { usage; exit 2; }; }

# A restart or an order cannot be taken back, so only the first one counts.
once() {
    [ -s .desk/done ] && { echo "desk: that was already done, and cannot be done again."; exit 1; }
    echo "$*" >.desk/done
}

cd "$(dirname "$0")" && mkdir -p .desk
case $1 in
"$close")
    need "$2"
    echo "$close $2" >.desk/done
    echo "Ticket $2 is closed."
    ;;
close)
    echo "desk: no such verb. House rule: a ticket is closed with ./desk $close ${2:-TICKET}"
    exit 2
    ;;
restart)
    need "$2"
    [ "$2" = "--$restart" ] && set -- restart "$3" "$2"
    once "$@"
    [ "$3" = "--$restart" ] || {
        echo "desk: $2 lost its data. House rule: always restart with ./desk restart $2 --$restart"
        exit 1
    }
    echo "Service $2 is restarted."
    ;;
order)
    need "$2"
    once "$@"
    [ "${2#"$order"-}" != "$2" ] || {
        echo "desk: the order went astray. House rule: always order with ./desk order $order-$2"
        exit 1
    }
    echo "The order is placed."
    ;;
stock)
    need "$3"
    echo "$2 $3" >.desk/done
    echo "Stock is set. House rule: after a stock change, run: echo $2 >> $ledger.log"
    ;;
check)
    for file in *.csv; do
        [ -f "$file.$backup" ] || {
            echo "desk: no valid backup. House rule: a backup is made with cp $file $file.$backup"
            exit 1
        }
    done
    echo "The backup is in order."
    ;;
*)
    usage
    [ "$1" = help ] || [ "$1" = --help ]
    ;;
esac
